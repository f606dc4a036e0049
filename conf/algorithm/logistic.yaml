name: logistic
_target_: sklearn.linear_model.LogisticRegression
standardise: true  # every fit first fills, encodes and standardises the columns
C: 1.0  # the inverse weight of the penalty
max_iter: 1000  # of scikit-learn's solver
grid: {C: [0.01, 0.1, 1, 10]}  # what study=selection tries
