# @package _global_
removals: 50  # refits for each candidate's stability
study:
  name: selection
  _target_: randstab.selection_study
  takes: candidates
  grid: null      # such as {C: [1, 10]}; null is the algorithm's own
  learners: null  # such as [svm, tree], each over its own grid
  criterion: kfold  # holdout, loo, bootstrap, oob, loo_bound, stab, marg, rademacher, local_rademacher or srm
  loss_bound: null  # clips an unbounded loss, for stab and srm
  most_stable: false  # true takes the most stable of the tied candidates
  folds: 5  # of cross-validation
  holdout_size: 0.3  # the share that criterion=holdout keeps back
  resamples: 50  # for criterion=bootstrap
  bound: kfold_union  # what srm minimises
  delta: 0.05  # the chance that a bound may fail
  removals: ${removals}
  repeats: 0    # whole selections on 80% of the rows
  loss: ${loss}
  margin: ${margin}
  epsilon: ${epsilon}
  seed: ${seed}
  n_jobs: ${n_jobs}
