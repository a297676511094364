#!/usr/bin/env bash
# Train under Slurm. slurm_launch.sh lists the settings.
set -eu
[ $# -ge 4 ] || { echo "usage: $0 PARTITION JOB_NAME CONFIG WORK_DIR [options of mmlt train]" >&2; exit 2; }
exec bash "$(dirname "$0")/slurm_launch.sh" train "$1" "$2" "$3" --work-dir "$4" "${@:5}"
