#!/usr/bin/env bash
# Makes .venv and installs the project in it, with the extras in $1. It uses the Python in
# .python-version if the machine has it, and else python3. Set PYTHON to choose another.
set -euo pipefail
cd "$(dirname "$0")/.."

version() { "$1" -c 'import sys; print(*sys.version_info[:2], sep=".")' 2> /dev/null; }

python="python$(< .python-version)"
version "$python" > /dev/null || python=python3
python="${PYTHON:-$python}"
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 14))'; then
  echo "tcvbm-jax needs Python 3.14 or later, and $python is not. Set PYTHON to one that is." >&2
  exit 1
fi

# CUDA 12 and CUDA 13 install libraries at the same paths, so they cannot share a .venv.
other_cuda=".venv/installed-$(case "${1:-}" in cuda) echo cuda12 ;; cuda12) echo cuda ;; esac)"
if [ "$(version .venv/bin/python)" != "$(version "$python")" ] || [ -e "$other_cuda" ]; then
  "$python" -m venv --clear .venv
fi

stamp=".venv/installed-${1:-base}"
cmp -s pyproject.toml "$stamp" && exit
.venv/bin/python -m pip install --quiet --no-compile --editable ".${1:+[$1]}"
cp pyproject.toml "$stamp"
