# @package _global_
defaults:
  - override /algorithm: mlp

draws: 30  # pairs of seeds
study:
  name: randomness
  _target_: randstab.randomness_study
  draws: ${draws}
  seed: ${seed}
  n_jobs: ${n_jobs}
