# @package _global_
# How the hold-out share and the number of folds trade the bound against the error.
defaults:
  - override /study: null

study:
  name: split_tradeoff
  _target_: experiments.split_tradeoff.split_tradeoff
  takes: source
  shares: [0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9]
  folds: [2, 3, 5, 10, 20]
  repeats: 20
  delta: 0.05
  loss_bound: null
  independent: true
  loss: ${loss}
  margin: ${margin}
  epsilon: ${epsilon}
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    repeats: 2
