name: varied
_target_: randstab.selection.varied.varied_ensemble
vary: {gamma: [0.003, 0.03, 0.3]}  # one member for each combination
max_features: null  # a random share of the columns for each member
combine: average  # vote, adaptive or mixture
folds: 5  # on which adaptive and mixture learn their weights
