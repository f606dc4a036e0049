# Hydra's own settings for the randstab command.
hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}-sweep
    subdir: ${hydra.job.num}
  output_subdir: null  # a job saves its config itself, once it knows that it may write
  job:
    name: randstab
  job_logging:
    handlers:
      file:
        filename: unused.log  # the default would interpolate the folder's name
        delay: true
    root:
      level: WARNING
      handlers: [console]
  hydra_logging:
    formatters:
      simple:
        format: "%(message)s"
  callbacks:
    sweep:
      _target_: randstab.cli.sweep.Sweep
  help:
    app_name: randstab
    template: |
      randstab: how much would a model change if one row, or the seed, differed?

        randstab study=stability algorithm=svm ensemble=subagging data=breast_cancer
        randstab study=stability data.path=cohort.csv data.target=outcome
        randstab -m algorithm=mlp algorithm.hidden_units=0,2,5,10 ensemble=none,subagging
        randstab --config-path FOLDER          repeats a run or a sweep exactly
        randstab --resume FOLDER               finishes an interrupted one
        randstab --compile                     compiles the learners ahead of their first use
        randstab algorithm=mlp --help          shows the settings of that choice

      Choices (group=option):

      $APP_CONFIG_GROUPS
      Settings (key=value):

      $CONFIG
      Hydra's own flags: randstab --hydra-help
