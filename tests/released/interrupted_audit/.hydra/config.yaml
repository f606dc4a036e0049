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
  rows: 30
  split: null
  test_size: null
  stratify: false
  preprocess: once
  set_aside: 0.2
  name: moons
  features: 2
  noise: 0.25
algorithm:
  name: logistic
  _target_: sklearn.linear_model.LogisticRegression
  C: 1.0
  max_iter: 1000
  grid:
    C:
    - 0.01
    - 0.1
    - 1
    - 10
ensemble:
  name: none
engine:
  name: local
study:
  name: audit
  _target_: randstab.audit
  takes: raw
  time_budget: 120
  grid: null
  calibrate: false
  threshold: 0.5
  loss_bound: null
  delta: 0.05
  independent: true
  preprocess: false
  costs:
  - 0.4
  - 0.01
  loss: ${loss}
  margin: ${margin}
  epsilon: ${epsilon}
  draws: ${draws}
  seed: ${seed}
  n_jobs: ${n_jobs}
