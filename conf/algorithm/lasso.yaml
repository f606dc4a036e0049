name: lasso
_target_: sklearn.linear_model.Lasso  # two classes are fitted as -1 and +1
alpha: 0.1
max_iter: 10000
grid: {alpha: [1, 0.1, 0.01, 0.001]}  # what study=selection tries
