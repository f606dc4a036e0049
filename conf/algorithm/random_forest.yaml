name: random_forest
_target_: sklearn.ensemble.RandomForestClassifier
for_regression: sklearn.ensemble.RandomForestRegressor
standardise: true  # every fit first fills, encodes and standardises the columns
n_estimators: 30  # trees
max_depth: null  # null is no limit
min_samples_leaf: 1  # the fewest rows in a leaf
grid: {max_depth: [2, 4, 8]}  # what study=selection tries
