"""Figs. 3, 4 and 5."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from relaxdet.boxes import centres
from relaxdet.data.images import read_image
from voc2007_paper import published
from voc2007_paper.descents import Trace
from voc2007_paper.scoring import Figures
from voc2007_paper.variants import CUE_COUNTS, SEARCHES


@contextmanager
def _plot(path: Path, legend_title: str | None = None) -> Iterator[Axes]:
    figure = Figure(figsize=(6, 4.5), layout="constrained")
    axes = figure.subplots()
    yield axes
    axes.grid(alpha=0.3)
    axes.legend(title=legend_title)
    figure.savefig(path, dpi=120)


def map_by_cues(figures: Figures, beside_paper: bool, path: Path) -> None:
    with _plot(path, "Stars are the paper's figures" if beside_paper else None) as axes:
        for method in SEARCHES:
            ours = [100 * figures.map((method, cues)) for cues in CUE_COUNTS]
            (line,) = axes.plot(CUE_COUNTS, ours, "o-", label=method)
            if beside_paper:
                axes.plot(8, published.MAP[method], "*", markersize=12, color=line.get_color())
        axes.set(xticks=CUE_COUNTS, xlabel="cues", ylabel="mAP, %")


def path_on_photo(trace: Trace, path: Path) -> None:
    boxes = {
        "object": (trace.target, "lime"),
        "coarse detection": (trace.path[0], "blue"),
        "after descent": (trace.path[-1], "red"),
    }
    with _plot(path) as axes:
        width, height = trace.sample.size
        axes.imshow(read_image(trace.sample.image)[..., ::-1], extent=(0, width, height, 0))
        for label, (box, colour) in boxes.items():
            axes.add_patch(Rectangle(box[:2], *(box[2:] - box[:2]), fill=False, color=colour, label=label))
        axes.plot(*centres(trace.path).T, ".-", color="magenta", label="path of the centre")
        axes.set_axis_off()


def distance_by_step(shown: Trace, traces: Sequence[Trace], path: Path) -> None:
    with _plot(path) as axes:
        axes.plot(shown.distances, "o-", color="magenta", label="the descent of Fig. 4")
        median = np.median([trace.distances for trace in traces], axis=0)
        axes.plot(median, "o--", color="grey", label=f"median of {len(traces)} descents")
        axes.set(xlabel="step", ylabel="distance between centres, pixels", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
