# @package _global_
# The certificates on 400 rows of breast_cancer.
defaults:
  - override /study: null

study:
  name: certificates
  _target_: experiments.certificates.certificates
  takes: nothing
  splits: 5
  delta: 0.05
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    splits: 1
