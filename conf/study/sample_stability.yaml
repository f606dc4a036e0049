name: sample_stability
_target_: randstab.sample_stability
takes: whole
target: null      # a mean change to aim for, such as 0.05; the report gives the rows for it
threshold: null   # the risk at which the event is predicted; null lets the learner decide
calibrate: false  # gives a classifier risks
effort: 1         # multiplies the refits that it may plan
draws: ${draws}
seed: ${seed}
n_jobs: ${n_jobs}
