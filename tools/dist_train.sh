#!/usr/bin/env bash
# dist_train.sh CONFIG RANKS [arguments of train.py]
exec bash "$(dirname "$0")/launch.sh" torchrun "$2" train.py "$1" "${@:3}"
