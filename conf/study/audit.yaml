name: audit
_target_: randstab.audit
takes: learners
effort: 1         # multiplies the refits that it may plan
time_budget: null  # a limit in seconds
grid: null        # such as {C: [1, 10]}; null tries values around the learner's own
learners: null    # such as [logistic,random_forest], to compare; the questions are about the first
calibrate: false  # gives a classifier risks
threshold: null   # the risk at which the event is predicted; null lets the learner decide
by: null          # a column of subgroups, or a list of them; it may be one that data.drop names
loss_bound: null
delta: 0.05
independent: true
preprocess: false  # data.preprocess sees to it
costs: null       # for time_budget, seconds for a fit and a refit; null measures them
skip: null        # steps to leave out, such as [subagging,bounds]
loss: ${loss}
margin: ${margin}
epsilon: ${epsilon}
draws: ${draws}
seed: ${seed}
n_jobs: ${n_jobs}
