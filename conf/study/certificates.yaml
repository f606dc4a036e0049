# @package _global_
# Bounds with no test rows. The rows of data.new_path, if any, serve as unlabelled ones.
data:
  preprocess: set_aside

study:
  name: certificates
  _target_: randstab.bounds_study
  takes: whole
  delta: 0.05
  methods: [support, pick_to_learn, out_of_bag_mean, out_of_bag_vote, surrogate, nearest_neighbors_sharp, kfold_error]
  unlabelled: null
  independent: true
  loss: ${loss}
  seed: ${seed}
  n_jobs: ${n_jobs}
