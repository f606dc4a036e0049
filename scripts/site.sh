#!/usr/bin/env bash
# Builds the manual as a site, in site/ or the folder given. Any warning fails the build.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh docs
out=${1:-site}
.venv/bin/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir scripts/manual . "$out"
echo "Open $out/index.html"
