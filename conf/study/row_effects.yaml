name: row_effects
_target_: randstab.row_effects
takes: whole
threshold: null   # the risk at which the event is predicted; null lets the learner decide
calibrate: false  # gives a classifier risks
removals: ${removals}
draws: ${draws}
seed: ${seed}
n_jobs: ${n_jobs}
