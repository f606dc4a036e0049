# @package _global_
defaults:
  - override /algorithm: mlp

study:
  name: training_curve
  _target_: randstab.training_curve_study
  every: null  # steps between points; null gives about 20
  loss: ${loss}
  margin: ${margin}
  epsilon: ${epsilon}
  seed: ${seed}
  n_jobs: ${n_jobs}
  draws: ${draws}
  removals: ${removals}
  memory_budget: ${memory_budget}
