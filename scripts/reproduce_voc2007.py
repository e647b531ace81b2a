"""Reproduce "Accurate Object Detection with Location Relaxation and Regionlets Re-localization" on VOC 2007.

Trains the paper's recipe, then writes report.md and its plots. Finished stages and test images are kept in
the output folder, so a second run does only what is left.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from voc2007_paper import commands, report
from voc2007_paper.descents import traces
from voc2007_paper.scoring import Figures, measure
from voc2007_paper.variants import COARSE, DESCENT, RELOCATED, STAGES

from relaxdet.data.dataset import Dataset
from relaxdet.data.loading import load_dataset
from relaxdet.errors import RelaxdetError
from relaxdet.pipeline.config import assigned, chosen, resolve
from relaxdet.pipeline.model import load_model
from relaxdet.pipeline.parallel import Workers
from relaxdet.pipeline.settings import Settings

PRESET = "voc2007-paper"
SAMPLED_IMAGES = 40


def check_recipe(settings: Settings) -> None:
    proposals = settings.proposals
    if proposals.priors or proposals.ranking or len(proposals.segmentation.cues) != 8:
        raise RelaxdetError("The paper's tables need the boxes of 8 cues, with no priors or ranking.")


def read_test(voc: Path, split: str, classes: tuple[str, ...] | None, every: int) -> Dataset:
    test = load_dataset(voc, split=split, purpose="eval")
    print(*test.notes(), sep="\n", file=sys.stderr)
    if not all((Path(sample.image).parent.parent / "Annotations").is_dir() for sample in test.samples):
        raise RelaxdetError(f"{voc} is not laid out as VOC 2007, with Annotations beside JPEGImages.")
    return replace(test, samples=test.samples[::every]).select(classes or test.classes)


def sampled(test: Dataset) -> Dataset:
    """A few images with objects, spread evenly over the set."""
    useful = [sample for sample in test.samples if not sample.ignored.all()]
    if not useful:
        raise RelaxdetError("The test images hold no object to find. Choose others, or a smaller --every.")
    return replace(test, samples=tuple(useful[:: max(len(useful) // SAMPLED_IMAGES, 1)][:SAMPLED_IMAGES]))


def check_agreement(figures: Figures, trial: commands.Trial) -> None:
    """The shared pass must report the very detector that users run."""
    for method in (COARSE, DESCENT, RELOCATED):
        ours, theirs = figures.map((method, 8)), trial.map_by_stage[STAGES[method]]
        if abs(ours - theirs) > 1e-6:
            raise RelaxdetError(
                f"On the sampled images, {method} has mAP {ours:.4f} here but {theirs:.4f} in "
                "`relaxdet eval`. If relaxdet has changed since the last run, delete the outcomes folder."
            )


def reproduce(options: argparse.Namespace) -> str:
    flags = {"classes": options.classes, "threads": options.threads}
    settings = resolve(chosen(PRESET, assigned(options.set), flags))
    check_recipe(settings)
    test = read_test(options.voc, options.test_split, settings.classes, options.every)
    sampled(test)  # Fails now, not after training.

    # A run on a few classes, or on another split, must not replace the full model.
    folder = options.out / "-".join(["model", options.train_split, *(settings.classes or ())])
    given = [f"--{name}={value}" for name, value in flags.items() if value is not None]
    given += [f"--set={assignment}" for assignment in options.set]
    commands.train(
        folder, ["--config", PRESET, "--data", options.voc, "--split", options.train_split, *given]
    )
    model = load_model(folder)
    test = test.select(model.classes, add_missing=True)
    few, outcomes = sampled(test), options.out / "outcomes"

    trial = commands.try_commands(folder, few.samples)
    with Workers(settings.threads, progress=True) as workers:
        check_agreement(measure(model, few, outcomes, workers), trial)
        figures = measure(model, test, outcomes, workers)
        descents = [
            one for found in workers.map(partial(traces, model), few.samples, "Paths") for one in found
        ]

    sections = report.sections(figures, descents, trial, options.out)
    sections["The model"] = ["```", *model.describe(), "```"]
    scope = (
        f"Trained on `{options.train_split}` and tested on {len(test.samples):,} images of "
        f"`{options.test_split}`{f', one in {options.every}' * (options.every > 1)}. "
        "AP is VOC 2007's 11-point measure in percent, at IoU 0.5 unless stated."
    )
    changes = [f"Changed from the recipe: `{'`, `'.join(options.set)}`."] * bool(options.set)
    parts = ["\n".join([f"## {title}", "", *lines]) for title, lines in sections.items()]
    page = "\n\n".join(["# Location relaxation on VOC 2007", scope, *changes, *parts]) + "\n"
    (options.out / "report.md").write_text(page, encoding="utf-8")
    return page


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voc", type=Path, required=True, help="the VOC2007 folder")
    parser.add_argument("--out", type=Path, default=Path("runs/voc2007-paper"))
    parser.add_argument("--classes", metavar="A,B", help="only these classes")
    parser.add_argument("--train-split", default="trainval", metavar="NAME")
    parser.add_argument("--test-split", default="test", metavar="NAME")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="test on every Nth image")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe")
    parser.add_argument("--threads", type=int, help="for training and testing; timing always takes one")
    options = parser.parse_args(arguments)
    if options.every < 1:
        parser.error("--every must be at least 1")
    try:
        print(reproduce(options), end="")
    except RelaxdetError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the same command again to resume.")


if __name__ == "__main__":
    main()
