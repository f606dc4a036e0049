name: tree
_target_: sklearn.tree.DecisionTreeClassifier
for_regression: sklearn.tree.DecisionTreeRegressor
standardise: true  # every fit first fills, encodes and standardises the columns
max_depth: null  # null is no limit
min_samples_leaf: 1  # the fewest rows in a leaf
grid: {max_depth: [1, 2, 4, 8]}  # what study=selection tries
