#!/usr/bin/env bash
# launch.sh COMMAND PROCESSES [arguments]: an mmlt command under torchrun.
set -eu
if [ "${NNODES:-1}" = 1 ] && [ -z "${PORT:-}" ]; then
  rendezvous=(--standalone --local-addr 127.0.0.1)  # on any free port
else
  rendezvous=(--nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-${SLURM_NODEID:-0}}"
              --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}")
fi
exec "${PYTHON:-python}" -m torch.distributed.run "${rendezvous[@]}" --nproc-per-node "$2" -m mmlt "$1" "${@:3}"
