#!/usr/bin/env bash
# Runs one tcvbm command on every node of a Slurm job, from the root of a checkout:
#
#     sbatch --nodes=4 --gpus-per-node=8 --time=4:00:00 launch/slurm.sh --config=configs/i2v.py:full
#
# A job that is pre-empted or reaches its time limit saves, is queued again, and goes on.
# Set PYTHON to use another environment.
#SBATCH --job-name=tcvbm
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append
set -euo pipefail

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
export COORDINATOR="${nodes[0]}:$((20000 + SLURM_JOB_ID % 10000))"
export PYTHON="${PYTHON:-.venv/bin/python}"

# Slurm requeues no job at its time limit, so we do, once the tasks have saved. Without --batch,
# scancel signals the tasks alone.
go_on() {
  scancel --signal=TERM "$SLURM_JOB_ID"
  wait "$tasks" || scontrol requeue "$SLURM_JOB_ID"
  exit
}
trap go_on USR1

# The quotes leave SLURM_PROCID for each task to expand.
srun --kill-on-bad-exit bash -c 'exec "$PYTHON" -m tcvbm_jax.main --coordinator="$COORDINATOR" \
  --hosts="$SLURM_JOB_NUM_NODES" --host="$SLURM_PROCID" "$@"' tcvbm "$@" &
tasks=$!
wait "$tasks"
