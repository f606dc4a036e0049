# @package _global_
# How often real tables get a decided answer on subagging, and on the settings.
defaults:
  - override /study: null

study:
  name: decided_answers
  _target_: experiments.decided_answers.decided_answers
  takes: nothing
  most_tables: 8
  effort: 1.0
  seed: ${seed}
  n_jobs: ${n_jobs}
  when_quick:
    most_tables: 1
    effort: 0.05
