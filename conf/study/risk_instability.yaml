name: risk_instability
_target_: randstab.risk_instability
takes: whole
threshold: null   # the risk at which the event is predicted; null lets the learner decide
calibrate: false  # gives a classifier risks
resamples: 200
seed: ${seed}
n_jobs: ${n_jobs}
