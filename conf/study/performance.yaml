name: performance
_target_: randstab.performance
takes: whole_or_split
threshold: null   # the risk at which the event is predicted; null lets the learner decide
calibrate: false  # gives a classifier risks
folds: 10
repeats: 5
seed: ${seed}
n_jobs: ${n_jobs}
