#!/bin/bash
# Trains one network on every GPU of several nodes:  sbatch --nodes=2 --gpus-per-node=4 train.sbatch STUDY [OPTIONS]
# On nodes without internet, run `wqgeo fetch STUDY` and `wqgeo build STUDY` first, and add --cube.
#SBATCH --job-name=wqgeo-train
#SBATCH --ntasks-per-node=1
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=TERM@120
set -euo pipefail

nodes=($(scontrol show hostnames "$SLURM_JOB_NODELIST"))
srun torchrun --nnodes="$SLURM_JOB_NUM_NODES" --nproc-per-node="${RANKS_PER_NODE:-gpu}" \
    --rdzv-backend=c10d --rdzv-id="$SLURM_JOB_ID" --rdzv-endpoint="${nodes[0]}:$((20000 + SLURM_JOB_ID % 10000))" \
    -m wqgeo train "$@"
