name: knn
_target_: sklearn.neighbors.KNeighborsClassifier
for_regression: sklearn.neighbors.KNeighborsRegressor
n_neighbors: 5  # k
grid: {n_neighbors: [15, 7, 3, 1]}  # what study=selection tries
