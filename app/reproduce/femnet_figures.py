"""What the figures of the FEMNet study share."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes

from gazelock.paradigms.palette import COLOURS

# For each label, one percentage for each instance.
Scores: TypeAlias = Mapping[str, Sequence[float]]


def bars(axes: Axes, scores: Scores, title: str, chance: float = 50) -> None:
    """The mean as a bar, and each instance as a dot."""
    axes.barh(list(scores), [np.mean(values) for values in scores.values()], color=COLOURS[5])
    for row, values in enumerate(scores.values()):
        axes.plot(values, [row] * len(values), ".", color=COLOURS[6], markersize=4, clip_on=False)
    axes.axvline(chance, color="grey", linestyle=":")
    axes.set(xlim=(0, 100), ylim=(len(scores) - 0.5, -0.5), xlabel="Correct (%)", title=title)
    axes.spines[["top", "right"]].set_visible(False)


def curves(axes: Axes, at: Sequence[float], scores: Mapping[str, Sequence[Sequence[float]]]) -> None:
    """For each label, percentages by position and then instance: their mean, and their range shaded."""
    for (label, values), colour in zip(scores.items(), COLOURS, strict=False):
        axes.plot(at, np.mean(values, axis=1), "o-", color=colour, label=label, markersize=4)
        axes.fill_between(at, np.min(values, axis=1), np.max(values, axis=1), color=colour, alpha=0.2, lw=0)
    axes.axhline(50, color="grey", linestyle=":")
    axes.set(ylim=(35, 102), ylabel="Correct (%)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left", fontsize="small")
