# @package _global_
# How often each guarantee fails where the truth is known.
defaults:
  - override /study: null

study:
  name: coverage
  _target_: experiments.coverage.coverage
  takes: nothing
  data_sets: 1000
  delta: 0.05
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    data_sets: 10
