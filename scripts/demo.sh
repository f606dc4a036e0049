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
show study=audit algorithm=tree data=breast_cancer "hydra.run.dir=$out/audit"
show study=subagging algorithm=tree data=diabetes "hydra.run.dir=$out/subagging"
show study=hidden_units data=moons data.rows=300 "hydra.run.dir=$out/hidden_units"
show -m algorithm=mlp algorithm.optimizer=adam algorithm.hidden_units=0,5 \
    ensemble=none,subagging draws=3 removals=100 "hydra.sweep.dir=$out/sweep"

printf '\nThe audit'\''s report is %s/audit/report.html\n' "$out"
printf 'Review every run with:\n\n    .venv/bin/tensorboard --logdir %s\n' "$out"
