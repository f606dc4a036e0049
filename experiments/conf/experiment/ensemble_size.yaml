# @package _global_
# Subagged SVMs over the number of members and the bag size.
defaults:
  - override /study: null

study:
  name: ensemble_size
  _target_: experiments.subagging_tables.ensemble_size
  takes: nothing
  splits: 30
  datasets: null
  tune: false  # true chooses C and the width by 5 folds
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    splits: 2
