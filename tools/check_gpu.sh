#!/usr/bin/env bash
# Run the GPU tests, then the benchmark, from a checkout with no install.
# Arguments go to the benchmark. PYTHON names the interpreter.
set -u
cd "$(dirname "$0")/.." || exit
python=${PYTHON:-python3}
export PYTHONPATH="$PWD/projects${PYTHONPATH:+:$PYTHONPATH}"

status=0
if ! "$python" -c 'import triton' 2>/dev/null; then
    echo 'Triton is missing, so its kernels were not checked.' >&2
    status=1
fi
if "$python" -c 'import pytest' 2>/dev/null; then
    "$python" -m pytest -q -rs --confcutdir tests/gpu tests/gpu || status=1
else
    echo 'pytest is missing, so no test was run: pip install pytest' >&2
    status=1
fi
"$python" benchmarks/gpu.py "$@" || status=1
exit $status
