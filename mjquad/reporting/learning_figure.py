"""The learning curves of one training run."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from mjquad.learning.rl.training import Point
from mjquad.reporting.plotting import style


@style()
def learning_figure(curve: Sequence[Point], title: str) -> Figure:
    """Each seed's training return and validation score against samples."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left")
    returns, scores = figure.subplots(1, 2, sharex=True)
    for seed in dict.fromkeys(point.seed for point in curve):
        own = [point for point in curve if point.seed == seed]
        ended = np.array([(it.samples, it.training_return) for it in own if it.training_return is not None])
        returns.plot(*ended.reshape(-1, 2).T, marker=".", markersize=2)
        scores.plot(*np.transpose([(it.samples, it.score) for it in own]), ".-", markersize=2, label=f"seed {seed}")
    lowest, highest = returns.dataLim.intervaly
    if lowest < 30 * highest < 0:  # a few failures would flatten all the rest
        returns.set_yscale("symlog")
    returns.yaxis.set_major_formatter(EngFormatter())
    returns.set(title="Episode return in training", xlabel="samples")
    scores.set(title="Score on validation seeds", xlabel="samples")
    scores.xaxis.set_major_formatter(EngFormatter())
    figure.legend(loc="outside right center")
    return figure
