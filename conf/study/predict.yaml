name: predict
_target_: randstab.predict_study
takes: new       # the rows of data.new_path; without one, the test rows
threshold: null  # the risk at which the event is predicted; null lets the learner decide
samples: null    # pairs of halves, for what another sample would change; 0 leaves that out
coverage: 0.9    # the guarantee is 2 * coverage - 1
method: auto     # jackknife+ or cv+
folds: 10
inflation: null  # for an ensemble, adds the inflated argmax
draws: ${draws}
seed: ${seed}
n_jobs: ${n_jobs}
memory_budget: ${memory_budget}
