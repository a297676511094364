#!/usr/bin/env bash
# Test on GPUS processes a node. On several nodes, set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
set -eu
[ $# -ge 3 ] || { echo "usage: $0 CONFIG CHECKPOINT GPUS [options of mmlt test]" >&2; exit 2; }
exec bash "$(dirname "$0")/launch.sh" test "$3" "$1" "$2" "${@:4}"
