#!/usr/bin/env bash
# Installs randstab and runs its studies on a bundled data set. Needs no network after the install.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh

out="outputs/demo-$(date +%Y%m%d-%H%M%S)-$$"
show() {
    printf '\n$ randstab %s\n' "$*"
    .venv/bin/randstab "$@"
}
show study=stability data=breast_cancer "hydra.run.dir=$out/stability"
show study=subagging data=breast_cancer "hydra.run.dir=$out/subagging"
show study=audit data=breast_cancer study.calibrate=true "hydra.run.dir=$out/audit"
show -m algorithm=mlp algorithm.optimizer=adam algorithm.hidden_units=0,5 \
    ensemble=none,subagging draws=3 removals=100 "hydra.sweep.dir=$out/sweep"

printf '\nThe audit'\''s report is %s/audit/report.html\n' "$out"
printf 'Review every run with:\n\n    .venv/bin/tensorboard --logdir %s\n' "$out"
