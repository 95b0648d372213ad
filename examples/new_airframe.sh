#!/usr/bin/env bash
# A new airframe with 0.6 kg on 1.8 m: check its physics, tune two baselines for it, and rank them.
# Usage: examples/new_airframe.sh [OUT] [EPISODES] [SEEDS]
set -euo pipefail
out="${1:-results/airframe}"
plant=("vehicle=$(dirname "$0")/heavy_lifter.toml" payload.mass=0.6 payload.cable_length=1.8)

mjquad validate "${plant[@]}"
for name in swing_pid lqr; do
  mjquad tune controller=$name task=slung_load "${plant[@]}" episodes="${2:-4000}" out="$out/$name.toml"
done
mjquad leaderboard tasks=slung_load "${plant[@]}" seeds="${3:-20}" out="$out" \
  controller="swing_pid@$out/swing_pid.toml,lqr@$out/lqr.toml" controllers=none
