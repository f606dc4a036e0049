name: ridge
_target_: sklearn.linear_model.RidgeClassifier
for_regression: sklearn.linear_model.Ridge
standardise: true  # every fit first fills, encodes and standardises the columns
alpha: 1.0  # the weight of the L2 penalty
grid: {alpha: [1000, 100, 10, 1, 0.1]}  # what study=selection tries
