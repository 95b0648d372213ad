"""Times the gradient example in a new process, for tools/speed.py. Its argument is the training seed."""

import json
import runpy
import sys
from pathlib import Path

import mjquad

if __name__ == "__main__":
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/gradient_policy.py"))
    controller, *times = example["train"](seed=int(sys.argv[1]))
    scores = mjquad.leaderboard(controller, tasks=["hover"], controllers=["pid"]).scores
    print(json.dumps([*times, scores["gradient"]["hover"], scores["pid"]["hover"]]))
