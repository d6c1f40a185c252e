#!/usr/bin/env bash
# Fuzzes on a Slurm job array, and merges the shards once they have all ended.
#   slurm.sh DIR SHARDS TIME [OPTION...]
#   slurm.sh night 16 8h --plugin ./libmine.so
# DIR must be on a file system that the nodes share. Running it again resumes every shard. Slurm's
# own settings come from SBATCH_PARTITION, SBATCH_TIMELIMIT and the like; CORES is per shard.
set -euo pipefail

if (($# < 3)); then
  echo "usage: $0 DIR SHARDS TIME [OPTION...]" >&2
  exit 2
fi
folder=$1 shards=$2 time=$3
shift 3
quantcheck=$(command -v "${QUANTCHECK:-quantcheck}") || {
  echo "$0: put quantcheck on PATH, or name it in QUANTCHECK" >&2
  exit 2
}
mkdir -p "$folder"

# At a time limit Slurm sends SIGTERM, which ends a campaign with its report.
array=$(
  sbatch --parsable --job-name=quantcheck --array="0-$((shards - 1))" --cpus-per-task="${CORES:-1}" \
    --output="$folder/%a.log" /dev/stdin "$quantcheck" "$folder" "$shards" "$time" "$@" <<'EOF'
#!/bin/sh
quantcheck=$1 folder=$2 shards=$3 time=$4
shift 4
exec "$quantcheck" fuzz --workdir "$folder/shard-$SLURM_ARRAY_TASK_ID" --time "$time" \
  --shard "$SLURM_ARRAY_TASK_ID/$shards" --jobs "$SLURM_CPUS_PER_TASK" "$@"
EOF
)

# A shard with a finding exits with 1, so this waits for any outcome.
sbatch --job-name=quantcheck-merge --dependency="afterany:${array%%;*}" --output="$folder/report.txt" \
  /dev/stdin "$quantcheck" "$folder" <<'EOF'
#!/bin/sh
exec "$1" merge "$2"/shard-* --out "$2/all" --html "$2/report.html"
EOF
