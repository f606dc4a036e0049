name: compare
_target_: randstab.compare
takes: rivals
learners: null    # such as [logistic,tree]; the first is the baseline
grid: null        # such as {C: [1, 10]}; with no learners, null is the algorithm's own
threshold: null   # for loss=zero_one, the risk at which the event is predicted
same_within: 0.02  # the share of the trivial loss within which two are the same
effort: 1         # multiplies the refits that it may plan
loss: ${loss}
margin: ${margin}
epsilon: ${epsilon}
draws: ${draws}
seed: ${seed}
n_jobs: ${n_jobs}
