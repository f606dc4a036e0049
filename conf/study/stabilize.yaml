name: stabilize
_target_: randstab.stabilize
takes: whole
own_ensembles: true
fractions: null   # the shares of the rows in each bag; null is [0.1,0.2,0.5]
n_estimators: 30  # members of each ensemble
grid: null        # such as {C: [0.1, 0.01]}; null tries stronger values of the learner's own settings
effort: 1         # multiplies the refits that it may plan
loss: ${loss}
seed: ${seed}
n_jobs: ${n_jobs}
