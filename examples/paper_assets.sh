#!/usr/bin/env bash
# From a controller of your own to a paper's table, figures and video.
# Usage: examples/paper_assets.sh [OUT] [SEEDS] [SECONDS OF VIDEO]
# To watch it first: mjquad viewer task=slung_load controller=examples/my_controller.py:Cascade
set -euo pipefail
out="${1:-results/paper}"
mine="$(dirname "$0")/my_controller.py:Cascade"

# leaderboard.tex is the table, and standings, scores and flights are the figures, as PDF and SVG.
mjquad leaderboard controller="$mine" tasks=hover,gust,slung_load seeds="${2:-20}" out="$out"
mjquad viewer task=slung_load controller="$mine,pid" randomize=false \
  seek=39 until=$((39 + ${3:-10})) size=640,360 video="$out/gust.mp4"
