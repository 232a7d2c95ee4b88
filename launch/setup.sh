#!/usr/bin/env bash
# Makes .venv and installs the project in it, with the extras in $1. Set PYTHON to choose a Python.
set -euo pipefail
cd "$(dirname "$0")/.."

stamp=".venv/installed-${1:-base}"
cmp -s pyproject.toml "$stamp" && exit
[ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
.venv/bin/python -m pip install --quiet --editable ".${1:+[$1]}"
cp pyproject.toml "$stamp"
