# @package _global_
# The leave-one-out bound beside the test error, over the kernel's width.
defaults:
  - override /study: null

study:
  name: bound_vs_width
  _target_: experiments.subagging_curves.bound_vs_width
  takes: nothing
  splits: 30
  datasets: [breast_cancer, heart]
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    splits: 2
