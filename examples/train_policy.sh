#!/usr/bin/env bash
# A task of your own: train a policy on it, and rank that policy among baselines. It needs the train extra.
# Usage: examples/train_policy.sh [OUT] [SAMPLES] [SEEDS]
set -euo pipefail
out="${1:-results/policy}"
task="$(dirname "$0")/windy_circle.toml"

# A policy that is no good exits 1, and is ranked all the same.
mjquad train controller=ppo task="$task" samples="${2:-12000000}" out="$out/ppo" || [ $? = 1 ]
mjquad leaderboard tasks="$task" controller="ppo@$out/ppo/weights.npz" controllers=pid,geometric seeds="${3:-20}" out="$out"
