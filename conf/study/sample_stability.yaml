name: sample_stability
_target_: randstab.sample_stability
takes: whole
threshold: null   # the risk at which the event is predicted; null lets the learner decide
calibrate: false  # gives a classifier risks
effort: 1         # multiplies the refits that it may plan
draws: ${draws}
seed: ${seed}
n_jobs: ${n_jobs}
