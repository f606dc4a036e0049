name: feature_stability
_target_: randstab.feature_stability_study
takes: whole
resamples: 100
top: null  # a half selects this many; null is all that it uses
threshold: 0.9
seed: ${seed}
n_jobs: ${n_jobs}
