name: flipping_rows
_target_: randstab.flipping_rows_study
takes: new
row: 0             # which of the new rows, or of the test rows, to overturn
coefficient: null  # or else this column's sign, in a linear model
threshold: null    # for regression, the value that the prediction is to cross
max_rows: null     # null is half
seed: ${seed}
n_jobs: ${n_jobs}
