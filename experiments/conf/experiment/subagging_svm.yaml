# @package _global_
# One RBF SVM against 30 subagged, on the eight IDA sets.
defaults:
  - override /study: null

study:
  name: subagging_svm
  _target_: experiments.subagging_tables.subagging_svm
  takes: nothing
  splits: 30
  datasets: null
  tune: false  # true chooses C and the width by 5 folds
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    splits: 2
