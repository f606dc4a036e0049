# @package _global_
# The class pairs won by k-fold, leave-one-out, STAB and MARG.
defaults:
  - override /study: null

study:
  name: selection_wins
  _target_: experiments.selection_wins.selection_wins
  takes: nothing
  datasets: null
  sizes: [25, 50, 100, 200, 400]
  pairs: null
  repeats: 5
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    sizes: [25, 50]
    pairs: 2
    repeats: 1
