#!/usr/bin/env bash
# Installs randstab into .venv, at the tested versions. Usage: scripts/install.sh [EXTRAS]
# PYTHON chooses the interpreter. RANDSTAB_TORCH=cuda takes PyTorch's default, GPU build.
set -euo pipefail
cd "$(dirname "$0")/.."

package=".${1:+[$1]}"
stamp="$package ${RANDSTAB_TORCH:-cpu} $PWD $(cat pyproject.toml constraints.txt | cksum)"
if grep -qxF "$stamp" .venv/installed 2>/dev/null; then exit 0; fi

supported='import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))'
if [ ! -x .venv/bin/pip ]; then
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11} ""; do
        if [ -z "$python" ]; then
            echo "randstab needs Python 3.11, 3.12 or 3.13. Set PYTHON to one." >&2
            exit 2
        fi
        if "$python" -c "$supported" 2>/dev/null; then break; fi
    done
    "$python" -m venv .venv
fi

echo "Installing into .venv; the first time takes a few minutes." >&2
install() { .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }
torch=$(grep '^torch==' constraints.txt)
if [ "${RANDSTAB_TORCH:-cpu}" = cuda ]; then
    .venv/bin/python -m pip uninstall --quiet --yes torch
else
    # On Linux the default build brings gigabytes of CUDA, so it is the last resort.
    install --no-index --no-deps "$torch" 2>/dev/null ||
        install --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu "$torch" ||
        echo "No CPU build of PyTorch was found; taking the default one." >&2
fi
install --constraint constraints.txt --editable "$package"
.venv/bin/randstab --compile >&2
echo "$stamp" >>.venv/installed
