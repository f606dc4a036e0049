#!/usr/bin/env bash
# Installs what the checks need and runs them all. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh dev
export PATH="$PWD/.venv/bin:$PATH"

ruff check .
ruff format --check .
mypy
lint-imports
# Each worker has a core, and more threads would fight over it.
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 pytest -q -n 2 --dist loadgroup "$@"
