defaults:
- randstab_command
- _self_
seed: 0
loss: null
margin: 1.0
epsilon: 0.1
draws: 2
removals: null
n_jobs: 1
memory_budget: 256
overwrite: false
quick: false
data:
  path: null
  test_path: null
  target: null
  id: null
  group: null
  drop: []
  task: null
  header: null
  delimiter: null
  encoding: null
  decimal: null
  dates: null
  sheet: null
  impute: true
  rows: 40
  split: null
  test_size: null
  stratify: false
  preprocess: once
  set_aside: 0.2
  name: moons
  features: 2
  noise: 0.25
algorithm:
  name: tree
  _target_: sklearn.tree.DecisionTreeClassifier
  for_regression: sklearn.tree.DecisionTreeRegressor
  max_depth: null
  min_samples_leaf: 1
  grid:
    max_depth:
    - 1
    - 2
    - 4
    - 8
ensemble:
  name: none
engine:
  name: local
study:
  name: bounds
  _target_: randstab.bounds_study
  takes: raw
  delta: 0.05
  methods:
  - kfold_error
  - loo_error
  - bootstrap
  - measured_polynomial_loo
  - rademacher
  loss_bound: null
  feature_bound: null
  target_bound: null
  independent: true
  folds: 5
  splitter: random
  resamples: 20
  tolerance: 0.1
  loss: ${loss}
  margin: ${margin}
  epsilon: ${epsilon}
  seed: ${seed}
  n_jobs: ${n_jobs}
  removals: ${removals}
  memory_budget: ${memory_budget}
