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
  name: moons
  features: 2
  noise: 0.25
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
  name: subagging
  _target_: randstab.subagging_study
  own_ensembles: true
  fractions:
  - 0.3
  - 0.6
  n_estimators:
  - 3
  rescale: null
  loss: ${loss}
  margin: ${margin}
  epsilon: ${epsilon}
  seed: ${seed}
  n_jobs: ${n_jobs}
  draws: ${draws}
  removals: ${removals}
  memory_budget: ${memory_budget}
