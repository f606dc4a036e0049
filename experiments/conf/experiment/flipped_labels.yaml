# @package _global_
# How well the held-out margin finds labels that were flipped.
defaults:
  - override /study: null

study:
  name: flipped_labels
  _target_: experiments.flipped_labels.flipped_labels
  takes: nothing
  share: 0.05
  draws: 3
  trees: 30
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    draws: 1
    trees: 10
