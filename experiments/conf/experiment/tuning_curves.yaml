# @package _global_
# The test error over the members, the width and C, for several bag sizes.
defaults:
  - override /study: null

study:
  name: tuning_curves
  _target_: experiments.subagging_curves.tuning_curves
  takes: nothing
  splits: 30
  datasets: [breast_cancer, heart]
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    splits: 2
