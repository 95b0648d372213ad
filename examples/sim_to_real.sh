#!/usr/bin/env bash
# From flight logs to C: identify a drone, check it on other flights, tune under its scatter, and export.
# Usage: examples/sim_to_real.sh [OUT] [EPISODES]
set -euo pipefail
out="${1:-results/sim_to_real}"
here="$(dirname "$0")"

# Put your own logs and their columns here.
python "$here/pretend_logs.py" "$out/logs"
columns=(motors=m1,m2,m3,m4 command_range=1000,2000 accelerometer=ax,ay,az gyro=gx,gy,gz position=x,y,z
  setpoint=goal_x,goal_y,goal_z setpoint_yaw=goal_yaw)
fitted="$out/logs/flight1.csv,$out/logs/flight2.csv,$out/logs/flight3.csv,$out/logs/flight4.csv"
unseen="$out/logs/flight5.csv,$out/logs/flight6.csv"

mjquad identify logs="$fitted" "${columns[@]}" vehicle="$here/rough_drone.toml" out="$out"
drone="vehicle=$out/vehicle.toml"
mjquad validate logs="$unseen" "${columns[@]}" "$drone" controller=pid gains=position out="$out/flights.png"
mjquad tune controller=geometric task=hover,gust "$drone" mismatch=vehicle estimator=ekf \
  episodes="${2:-2000}" out="$out/geometric.toml"
mjquad export controller=geometric gains="$out/geometric.toml" "$drone" format=c out="$out"
