#!/usr/bin/env bash
# What the dist_* and slurm_* scripts share. The variables are mmdet3d's.
set -euo pipefail
tools=$(dirname "$0")
python=${PYTHON:-python}

if [ "$1" = torchrun ]; then
    exec "$python" -m torch.distributed.run --nproc_per_node="$2" \
        --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" \
        --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
        "$tools/$3" "${@:4}" --launcher pytorch
fi

# GPUS counts the ranks. GPUS_PER_NODE=0 asks for no GPU.
per_node=${GPUS_PER_NODE:-8}
placement=()
[ "$per_node" = 0 ] || placement=(--gres="gpu:$per_node" --ntasks-per-node="$per_node")
# shellcheck disable=SC2086  # SRUN_ARGS holds several words.
exec srun -p "$2" --job-name="$3" --ntasks="${GPUS:-8}" "${placement[@]}" \
    --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
    "$python" -u "$tools/$4" "${@:5}" --launcher slurm
