#!/usr/bin/env bash
# Installs the project and runs the main job: image-to-video, unless the arguments say otherwise.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"

# CUDA 13 needs driver 580 or later, and compute capability 7.5 or more on every card.
extra=""
if cards="$(nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2> /dev/null)"; then
  extra="$(awk -F, '$1 + 0 < 580 || $2 + 0 < 7.5 { old = 12 } END { print "cuda" old }' <<< "$cards")"
elif nvidia-smi > /dev/null 2>&1; then
  extra=cuda12 # The driver is too old to report a compute capability.
fi
"$root/launch/setup.sh" "$extra"

# A command, such as evaluate, takes no --config.
[[ "${1:--}" == -* && ! " $* " =~ \ --config[=\ ] ]] && set -- --config=configs/i2v.py "$@"
exec "$root/.venv/bin/python" -m tcvbm_jax.main "$@"
