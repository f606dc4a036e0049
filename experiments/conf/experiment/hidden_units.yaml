# @package _global_
# Networks of 0 to 10 hidden units, alone and subagged.
defaults:
  - override /study: null

study:
  name: hidden_units
  _target_: experiments.subagging_tables.hidden_units
  takes: nothing
  splits: 30
  datasets: null
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    splits: 2
