name: boosting
_target_: sklearn.ensemble.GradientBoostingClassifier
for_regression: sklearn.ensemble.GradientBoostingRegressor
standardise: true  # every fit first fills, encodes and standardises the columns
n_estimators: 30  # trees
learning_rate: 0.1  # the weight of each tree
max_depth: 3  # of each tree
grid: {max_depth: [1, 2, 3]}  # what study=selection tries
