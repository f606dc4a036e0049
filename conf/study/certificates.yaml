# @package _global_
# Bounds with no test rows. The rows of data.new_path, if any, serve as unlabelled ones.
data:
  preprocess: set_aside  # a scaler of the training rows would void the support bound

study:
  name: certificates
  _target_: randstab.bounds_study
  takes: whole
  delta: 0.05  # the chance that a bound may fail
  methods: [support, pick_to_learn, out_of_bag_mean, out_of_bag_vote, surrogate, nearest_neighbors_sharp, kfold_error]  # the bounds to try
  unlabelled: null  # taken from data.new_path
  independent: true  # false if the rows depend on each other
  loss: ${loss}
  seed: ${seed}
  n_jobs: ${n_jobs}
