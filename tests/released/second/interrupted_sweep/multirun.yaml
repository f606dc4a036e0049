hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: sweep
    subdir: ${hydra.job.num}
  launcher:
    _target_: hydra._internal.core_plugins.basic_launcher.BasicLauncher
  sweeper:
    _target_: hydra._internal.core_plugins.basic_sweeper.BasicSweeper
    max_batch_size: null
    params: null
  help:
    app_name: randstab
    header: '${hydra.help.app_name} is powered by Hydra.

      '
    footer: 'Powered by Hydra (https://hydra.cc)

      Use --hydra-help to view Hydra specific help

      '
    template: "randstab: how much would a model change if one row, or the seed, differed?\n\
      \n  randstab study=stability algorithm=svm ensemble=subagging data=breast_cancer\n\
      \  randstab study=stability data.path=cohort.csv data.target=outcome\n  randstab\
      \ -m algorithm=mlp algorithm.hidden_units=0,2,5,10 ensemble=none,subagging\n\
      \  randstab --config-path RUN_FOLDER      repeats a run exactly\n  randstab\
      \ --resume RUN_FOLDER           finishes an interrupted one\n  randstab algorithm=mlp\
      \ --help          shows the settings of that choice\n\nChoices (group=option):\n\
      \n$APP_CONFIG_GROUPS\nSettings (key=value):\n\n$CONFIG\nHydra's own flags: randstab\
      \ --hydra-help\n"
  hydra_help:
    template: 'Hydra (${hydra.runtime.version})

      See https://hydra.cc for more info.


      == Flags ==

      $FLAGS_HELP


      == Configuration groups ==

      Compose your configuration from those groups (For example, append hydra/job_logging=disabled
      to command line)


      $HYDRA_CONFIG_GROUPS


      Use ''--cfg hydra'' to Show the Hydra config.

      '
    hydra_help: ???
  hydra_logging:
    version: 1
    formatters:
      simple:
        format: '%(message)s'
    handlers:
      console:
        class: logging.StreamHandler
        formatter: simple
        stream: ext://sys.stdout
    root:
      level: INFO
      handlers:
      - console
    loggers:
      logging_example:
        level: DEBUG
    disable_existing_loggers: false
  job_logging:
    version: 1
    formatters:
      simple:
        format: '[%(asctime)s][%(name)s][%(levelname)s] - %(message)s'
    handlers:
      console:
        class: logging.StreamHandler
        formatter: simple
        stream: ext://sys.stdout
      file:
        class: logging.FileHandler
        formatter: simple
        filename: unused.log
        delay: true
    root:
      level: WARNING
      handlers:
      - console
    disable_existing_loggers: false
  env: {}
  mode: MULTIRUN
  searchpath: []
  callbacks:
    sweep:
      _target_: randstab.cli.sweep.Sweep
  output_subdir: null
  overrides:
    hydra:
    - hydra.sweep.dir='sweep'
    - hydra.mode=MULTIRUN
    task:
    - data=moons
    - data.rows=40
    - draws=2
    - algorithm=kernel_ridge
    - algorithm.alpha=0.1,1000000
  job:
    name: randstab
    chdir: null
    override_dirname: algorithm.alpha=0.1,1000000,algorithm=kernel_ridge,data.rows=40,data=moons,draws=2
    id: ???
    num: ???
    config_name: config
    env_set: {}
    env_copy: []
    config:
      override_dirname:
        kv_sep: '='
        item_sep: ','
        exclude_keys: []
  runtime:
    version: 1.3.8
    version_base: '1.3'
    cwd: /work-folder
    config_sources:
    - path: hydra.conf
      schema: pkg
      provider: hydra
    - path: /randstab/conf
      schema: file
      provider: main
    - path: ''
      schema: structured
      provider: schema
    output_dir: ???
    choices:
      study: stability
      engine: local
      ensemble: none
      algorithm: kernel_ridge
      data: moons
      hydra/env: default
      hydra/callbacks: null
      hydra/job_logging: default
      hydra/hydra_logging: default
      hydra/hydra_help: default
      hydra/help: default
      hydra/sweeper: basic
      hydra/launcher: basic
      hydra/output: default
  verbose: false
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
  name: stability
  _target_: randstab.stability_study
  perturbation: remove
  time_budget: null
  target_stderr: null
  loss: ${loss}
  margin: ${margin}
  epsilon: ${epsilon}
  seed: ${seed}
  n_jobs: ${n_jobs}
  draws: ${draws}
  removals: ${removals}
  memory_budget: ${memory_budget}
