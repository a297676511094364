#!/usr/bin/env bash
# Test under Slurm. slurm_launch.sh lists the settings.
set -eu
[ $# -ge 4 ] || { echo "usage: $0 PARTITION JOB_NAME CONFIG CHECKPOINT [options of mmlt test]" >&2; exit 2; }
exec bash "$(dirname "$0")/slurm_launch.sh" test "$@"
