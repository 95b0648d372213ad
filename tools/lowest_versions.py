"""Prints pip constraints that hold each of mjquad's requirements at the lowest version that it allows."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for requirement in project["dependencies"]:
        print("==".join(re.findall(r"^([\w-]+)>=([\d.]+)", requirement)[0]))
