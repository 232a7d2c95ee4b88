#!/usr/bin/env bash
# Installs the project and runs the main job: image-to-video, unless the arguments say otherwise.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"

"$root/launch/setup.sh" "$(nvidia-smi > /dev/null 2>&1 && echo cuda)"
# A later --config replaces this one. A command, such as evaluate, takes none.
[[ "${1:--}" == -* ]] && set -- --config=configs/i2v.py "$@"
exec "$root/.venv/bin/python" -m tcvbm_jax.main "$@"
