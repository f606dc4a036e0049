# @package _global_
# Certificates against the hold-out bound, at an equal total of rows.
defaults:
  - override /study: null

study:
  name: against_hold_out
  _target_: experiments.certificates.against_hold_out
  takes: nothing
  rows: [50, 100, 200, 400]
  repeats: 20
  datasets: null
  delta: 0.05
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    rows: [50]
    repeats: 1
