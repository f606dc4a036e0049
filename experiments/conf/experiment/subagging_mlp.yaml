# @package _global_
# One network of 10 hidden units against 30 subagged.
defaults:
  - override /study: null

study:
  name: subagging_mlp
  _target_: experiments.subagging_tables.subagging_mlp
  takes: nothing
  splits: 30
  datasets: null
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    splits: 2
