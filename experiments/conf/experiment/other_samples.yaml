# @package _global_
# Forecasts and rows' ranges, against independent samples.
defaults:
  - override /study: null

study:
  name: other_samples
  _target_: experiments.other_samples.other_samples
  takes: nothing
  tables: [fading, wavy, uneven values, flchain, abalone, concrete, odd digits]
  kinds: [linear, tree, forest, neighbours]
  repeats: 8
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    tables: [wavy]
    kinds: [linear, tree]
    repeats: 1
