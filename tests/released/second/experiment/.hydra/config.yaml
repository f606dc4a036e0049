defaults:
- randstab_command
- _self_
seed: 0
loss: null
margin: 1.0
epsilon: 0.1
draws: 5
removals: null
n_jobs: 1
memory_budget: 256
fast: true
objective: null
overwrite: false
quick: true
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
  rows: 60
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
  name: split_tradeoff
  _target_: randstab.experiments.split_tradeoff.split_tradeoff
  takes: source
  shares:
  - 0.3
  folds:
  - 2
  repeats: 20
  delta: 0.05
  loss_bound: null
  independent: true
  loss: ${loss}
  margin: ${margin}
  epsilon: ${epsilon}
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    repeats: 2
