#!/usr/bin/env bash
# slurm_test.sh PARTITION JOB_NAME CONFIG CHECKPOINT [arguments of test.py]
exec bash "$(dirname "$0")/launch.sh" slurm "$1" "$2" test.py "${@:3}"
