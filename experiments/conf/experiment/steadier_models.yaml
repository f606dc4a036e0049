# @package _global_
# What stabilize gains on fresh rows.
defaults:
  - override /study: null

study:
  name: steadier_models
  _target_: experiments.steadier_models.steadier_models
  takes: nothing
  kinds: [tree, logistic, xgboost, lightgbm]
  tables: [flchain, fading, wavy]
  rows: 600
  repeats: 1
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    kinds: [logistic, tree]
    tables: [fading]
    rows: 60
