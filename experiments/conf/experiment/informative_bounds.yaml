# @package _global_
# Every kind of bound on 400 rows of breast_cancer.
defaults:
  - override /study: null

study:
  name: informative_bounds
  _target_: experiments.informative_bounds.informative_bounds
  takes: nothing
  splits: 5
  delta: 0.05
  seed: ${seed}
  when_quick:
    splits: 1
