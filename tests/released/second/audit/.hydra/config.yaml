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
fast: true
objective: null
overwrite: false
quick: false
data:
  path: null
  test_path: null
  new_path: null
  target: null
  positive: null
  id: null
  group: null
  drop: []
  text: null
  missing: null
  missing_target: null
  task: null
  header: null
  delimiter: null
  quote: null
  encoding: null
  decimal: null
  dates: null
  sheet: null
  impute: true
  rows: 40
  split: null
  seed: null
  test_size: null
  stratify: false
  preprocess: once
  set_aside: 0.2
  name: breast_cancer
algorithm:
  name: kernel_ridge
  _target_: randstab.KernelRidge
  alpha: 1.0
  kernel: rbf
  gamma: null
  degree: 3
  coef0: 1.0
  device: cpu
  grid:
    alpha:
    - 10
    - 1
    - 0.1
    - 0.01
    gamma:
    - 0.003
    - 0.03
    - 0.3
ensemble:
  name: none
engine:
  name: local
study:
  name: audit
  _target_: randstab.audit
  takes: raw
  time_budget: 30
  grid: null
  learners: null
  calibrate: false
  threshold: 0.5
  loss_bound: null
  delta: 0.05
  independent: true
  preprocess: false
  costs:
  - 0.05
  - 0.005
  skip:
  - bounds
  loss: ${loss}
  margin: ${margin}
  epsilon: ${epsilon}
  draws: ${draws}
  seed: ${seed}
  n_jobs: ${n_jobs}
