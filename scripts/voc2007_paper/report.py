"""The sections of the Markdown page: our figures beside the paper's."""

from collections.abc import Sequence
from pathlib import Path

from reproduce_inria import table

from relaxdet.boxes import iou
from voc2007_paper import plots, published
from voc2007_paper.commands import Trial
from voc2007_paper.descents import START_IOUS, Trace
from voc2007_paper.scoring import IOUS, Figures
from voc2007_paper.variants import COARSE, CUE_COUNTS, DESCENT, RELOCATED, SEARCHES


def sections(figures: Figures, traces: Sequence[Trace], trial: Trial, out: Path) -> dict[str, list[str]]:
    """Each section's lines by its title. The plots are written into `out`."""
    all_classes = figures.ap[(COARSE, 8), 0.5].keys() == published.AP.keys()
    return {
        "Table 1: proposals": _proposals(figures),
        "Fig. 3: mAP against cues": _cues(figures, all_classes, out / "fig3-cues.png"),
        "Tables 2 and 3: AP by class": _classes(figures, all_classes),
        "Figs. 4 and 5: one descent": _descent(traces, out / "fig4-path.png", out / "fig5-distance.png"),
        "Table 6: re-localization at two overlaps": _relocalization(figures),
        "Section 3.3: time an image": _times(trial),
    }


def _beside(ours: float, paper: float | None = None) -> str:
    return f"{100 * ours:.1f}" + (f" ({paper:.1f})" if paper else "")


def _proposals(figures: Figures) -> list[str]:
    rows = [
        [str(cues), f"{count:,.0f}", f"{published.PROPOSALS[cues]:,}", *(f"{one:.1%}" for one in recall)]
        for cues, count, recall in zip(CUE_COUNTS, figures.proposals, figures.recall, strict=True)
    ]
    return table(["Cues", "Proposals an image", "Paper", *(f"Recall at IoU {one}" for one in IOUS)], rows)


def _cues(figures: Figures, all_classes: bool, plot: Path) -> list[str]:
    plots.map_by_cues(figures, all_classes, plot)
    rows = [
        [str(cues), *(_beside(figures.map((method, cues))) for method in SEARCHES)] for cues in CUE_COUNTS
    ]
    return [*table(["Cues", *SEARCHES], rows), "", f"![mAP against cues]({plot.name})"]


def _classes(figures: Figures, all_classes: bool) -> list[str]:
    ours = [figures.ap[(method, 8), 0.5] for method in published.MAP]
    unknown = [None] * len(ours)
    rows = [
        [name, *map(_beside, (ap[name] for ap in ours), published.AP.get(name, unknown))] for name in ours[0]
    ]
    means = [figures.map((method, 8)) for method in published.MAP]
    rows.append(["**mAP**", *map(_beside, means, published.MAP.values() if all_classes else unknown)])
    return ["With 8 cues. The paper's figures are in brackets.", "", *table(["Class", *published.MAP], rows)]


def _descent(traces: Sequence[Trace], photo: Path, plot: Path) -> list[str]:
    starts = f"coarse detection at an IoU of {START_IOUS[0]} to {START_IOUS[1]}"
    if not traces:
        return [f"No object in the sampled images has a {starts}."]
    shown = max(traces, key=lambda trace: trace.score)
    plots.path_on_photo(shown, photo)
    plots.distance_by_step(shown, traces, plot)
    overlaps = iou(shown.target, shown.path)[0]
    return [
        f"In the sampled images, {len(traces)} objects have a {starts}. The most confident is the "
        f"{shown.label} in {shown.sample.name}. By step {len(shown.path) - 1}, the last, its IoU goes from "
        f"{overlaps[0]:.2f} to {overlaps[-1]:.2f}, and its distance to the object's centre from "
        f"{shown.distances[0]:.1f} to {shown.distances[-1]:.1f} pixels.",
        "",
        f"![The path on its photo]({photo.name})",
        f"![Distance to the object by step]({plot.name})",
    ]


def _relocalization(figures: Figures) -> list[str]:
    rows = []
    for overlap in IOUS:
        ap = [figures.ap[(method, 8), overlap] for method in (DESCENT, RELOCATED)]
        pairs: dict[str, tuple[float, ...]] = {"Paper, its own cars": published.CARS[overlap]}
        if "car" in ap[0]:
            pairs["VOC's cars"] = tuple(100 * by_class["car"] for by_class in ap)
        if ap[0].keys() != {"car"}:
            pairs["Mean of the classes"] = tuple(
                100 * figures.map((method, 8), overlap) for method in (DESCENT, RELOCATED)
            )
        for name, (before, after) in pairs.items():
            rows.append([str(overlap), name, f"{before:.1f}", f"{after:.1f}", f"{after - before:+.1f}"])
    return table(["IoU", "Objects", DESCENT, RELOCATED, "Gain"], rows)


def _times(trial: Trial) -> list[str]:
    rows = [
        [f"`{name}`", f"{wall:.3f}", f"{cpu:.3f}", f"{published.SECONDS[name]:.2f}"]
        for name, (wall, cpu) in trial.seconds.items()
    ]
    return [
        f"On one thread, over {trial.images} sampled images.",
        "",
        *table(["Command", "Wall seconds", "CPU seconds", "Paper"], rows),
    ]
