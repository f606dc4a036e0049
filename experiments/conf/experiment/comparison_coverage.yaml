# @package _global_
# How often the limits of a comparison hold, on problems that their constants were not tuned on.
defaults:
  - override /study: null

study:
  name: comparison_coverage
  _target_: experiments.comparison_coverage.comparison_coverage
  takes: nothing
  tables: 70
  problems: checking  # or tuning
  every: 1
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    tables: 2
    every: 6
