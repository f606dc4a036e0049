# @package _global_
defaults:
  - override /algorithm: mlp

study:
  name: hidden_units
  _target_: randstab.hidden_units_study
  takes: whole_or_split
  own_ensembles: true
  hidden_units: [0, 2, 5, 10]
  fraction: 0.1
  n_estimators: 30
  loss: ${loss}
  margin: ${margin}
  epsilon: ${epsilon}
  seed: ${seed}
  n_jobs: ${n_jobs}
  draws: ${draws}
  removals: ${removals}
  memory_budget: ${memory_budget}
