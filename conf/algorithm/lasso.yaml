name: lasso
_target_: sklearn.linear_model.Lasso  # two classes are fitted as -1 and +1
standardise: true  # every fit first fills, encodes and standardises the columns
alpha: 0.1  # the weight of the L1 penalty
max_iter: 10000  # of scikit-learn's solver
grid: {alpha: [1, 0.1, 0.01, 0.001]}  # what study=selection tries
