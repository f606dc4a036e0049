name: subagging
_target_: randstab.subagging_study
takes: whole_or_split
own_ensembles: true
fractions: null     # [0.2, 0.5]; with test rows, [0.05, 0.1, 0.2, 0.5]
n_estimators: null  # [30]; with test rows, [10, 30]
rescale: null  # keep the penalty per row, if the learner has one
loss: ${loss}
margin: ${margin}
epsilon: ${epsilon}
seed: ${seed}
n_jobs: ${n_jobs}
draws: ${draws}
removals: ${removals}
memory_budget: ${memory_budget}
