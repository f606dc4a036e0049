# @package _global_
# Step size, weight decay and dropout against the distance between coupled weights.
defaults:
  - override /study: null

study:
  name: distance_growth
  _target_: experiments.distance_growth.distance_growth
  takes: nothing
  epochs: 40
  removals: 20
  draws: 3
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    epochs: 2
    removals: 2
    draws: 1
