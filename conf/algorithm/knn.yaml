name: knn
_target_: sklearn.neighbors.KNeighborsClassifier
for_regression: sklearn.neighbors.KNeighborsRegressor
standardise: true  # every fit first fills, encodes and standardises the columns
n_neighbors: 5  # k
grid: {n_neighbors: [15, 7, 3, 1]}  # what study=selection tries
