name: pick_to_learn
_target_: randstab.PickToLearn
pretrain: 0.25   # a share or a count of the rows
tolerance: null  # for regression, the residual that counts as wrong
max_picks: null
