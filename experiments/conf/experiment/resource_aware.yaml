# @package _global_
# Few-bit linear models that tell sitting from standing.
defaults:
  - override /study: null

study:
  name: resource_aware
  _target_: experiments.resource_aware.resource_aware
  takes: nothing
  sizes: [25, 100, 225, 400, 625, 900]
  repeats: 5
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    sizes: [25, 100]
    repeats: 1
