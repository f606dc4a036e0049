defaults:
  - randstab_command  # command.yaml
  - _self_
  - data: breast_cancer
  - algorithm: svm
  - ensemble: none
  - engine: local
  - study: stability

seed: 0          # of r, and of the split
loss: null       # zero_one for classes, squared for values; or ramp, hinge, log, brier, absolute, epsilon_insensitive
margin: 1.0      # the ramp loss's width
epsilon: 0.1     # the epsilon-insensitive loss's
draws: 5         # values of r
removals: null   # how many rows to remove in turn; null is all, or a sample if refitting the preprocessing is slow
n_jobs: 1        # workers; -1 is one for each core
memory_budget: 256  # megabytes of outputs held by each worker
fast: true       # false refits a scikit-learn estimator itself, in a loop
objective: null  # the metric that a job returns to a sweeper such as Optuna's: loo_error, say
overwrite: false  # true replaces a finished run in the same folder
report_ids: false  # true puts the rows' ids and values in report.html
silence: []      # the codes of warnings to leave out, such as [few-rows,gaps]
quick: false     # an experiment at a small size, to try it

data:
  path: null        # a file of your own, in place of the named set
  test_path: null   # a second file with the test rows
  new_path: null    # a file of rows without labels, to predict
  target: null      # the column to predict
  positive: null    # of two classes, the event; null is the higher code, or yes
  id: null          # the column that names each row; rows of one id stay together
  group: null       # a column whose equal values mark dependent rows
  drop: []          # columns to leave out
  keep: null        # true predictors that look like an id or a copy of the target
  text: null        # columns that are categories, whatever they hold
  missing: null     # more words or codes that stand for gaps, such as [refused,999]
  missing_target: null  # drop leaves out the rows without a target
  task: null        # classification or regression; null infers it
  header: null      # the line of the names, from 1, or true or false; null works it out, as for the next six
  delimiter: null   # what parts the columns
  quote: null       # double, single or none
  encoding: null    # such as utf-8 or cp1252
  decimal: null     # point or comma
  dates: null       # day_first, month_first or year_first
  sheet: null       # of an Excel workbook
  impute: true      # gaps in numbers that the learner cannot take get the median; or false, or always
  rows: null        # a random sample of this many; null is all
  split: null       # an IDA set's official split; null is the first
  seed: null        # of the split, and of the rows sampled; null follows seed
  test_size: null   # null is 0.3, or the official split
  stratify: null    # whether the split keeps the classes' shares; null is yes, except for guarantees
  preprocess: null  # refit, set_aside, none or once; null is refit if algorithm.standardise
  set_aside: 0.2    # the share of the training rows that set_aside spends
