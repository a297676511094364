#!/usr/bin/env bash
# Train on GPUS processes a node. On several nodes, set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 CONFIG GPUS [options of mmlt train]" >&2; exit 2; }
exec bash "$(dirname "$0")/launch.sh" train "$2" "$1" "${@:3}"
