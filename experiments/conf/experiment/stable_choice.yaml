# @package _global_
# The most stable of the tied against plain k-fold.
defaults:
  - override /study: null

study:
  name: stable_choice
  _target_: experiments.stable_choice.stable_choice
  takes: nothing
  splits: 30
  datasets: [banana, breast_cancer, diabetis, flare_solar, german, heart, image, thyroid]
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    splits: 2
    datasets: [heart, thyroid]
