name: bound_curves
_target_: randstab.bound_curves_study
parameter: C  # any numeric one of the learner's, or rows
values: null  # 0.01 to 100; for rows, shares from 0.1 to 1
takes: raw
delta: 0.05  # the chance that a bound may fail
methods: null        # a list of names; null is a few
loss_bound: null     # clips an unbounded loss
feature_bound: null  # a known limit on |x|, after preprocessing
target_bound: null   # a known limit on |y|
independent: true    # false if the rows depend on each other
folds: 5  # of cross-validation
splitter: random     # stratified, homogeneous or homogeneous_per_class
resamples: 100       # of the bootstrap
tolerance: 0.1       # the change in an output that Kim and Barber's test counts
loss: ${loss}
margin: ${margin}
epsilon: ${epsilon}
seed: ${seed}
n_jobs: ${n_jobs}
removals: ${removals}
memory_budget: ${memory_budget}
