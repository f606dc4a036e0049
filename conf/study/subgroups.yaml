name: subgroups
_target_: randstab.subgroups
takes: whole
by: null          # a column, or a list of them; it may be one that data.drop names
threshold: null   # the risk at which the event is predicted; null lets the learner decide
calibrate: false  # gives a classifier risks
effort: 1         # multiplies the refits that it may plan
draws: ${draws}
seed: ${seed}
n_jobs: ${n_jobs}
