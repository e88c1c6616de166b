#!/usr/bin/env bash
# dist_test.sh CONFIG CHECKPOINT RANKS [arguments of test.py]
exec bash "$(dirname "$0")/launch.sh" torchrun "$3" test.py "$1" "$2" "${@:4}"
