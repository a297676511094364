#!/usr/bin/env bash
# slurm_launch.sh COMMAND PARTITION JOB_NAME [arguments]: an mmlt command with one torchrun on each node.
# Set GPUS (in all), GPUS_PER_NODE, CPUS_PER_TASK (for each GPU) and SRUN_ARGS as for any OpenMMLab project.
set -eu
gpus=${GPUS:-8}
per_node=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}
((gpus % per_node == 0)) || { echo "GPUS must be a multiple of GPUS_PER_NODE" >&2; exit 2; }
export NNODES=$((gpus / per_node))
on_each_node='MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1) exec bash "$@"'
exec srun --partition "$2" --job-name "$3" --nodes "$NNODES" --ntasks-per-node 1 --gres "gpu:$per_node" \
  --cpus-per-task $((${CPUS_PER_TASK:-8} * per_node)) --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
  bash -c "$on_each_node" mmlt "$(dirname "$0")/launch.sh" "$1" "$per_node" "${@:4}"
