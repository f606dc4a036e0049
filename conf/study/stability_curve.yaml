# @package _global_
removals: 20
study:
  name: stability_curve
  _target_: randstab.stability_curve_study
  takes: source
  train_sizes: null  # shares or counts
  resamples: 30  # training sets of each size
  perturbation: remove  # or replace
  removals: ${removals}
  loss: ${loss}
  margin: ${margin}
  epsilon: ${epsilon}
  seed: ${seed}
  n_jobs: ${n_jobs}
