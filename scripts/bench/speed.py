"""Rows that time proposals, detection, training and start-up."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import TOP, Harness, Line, python_seconds, spread
from processes import cli, run

import relaxdet
from relaxdet.boxes import as_boxes
from relaxdet.data.images import read_image
from relaxdet.evaluation.metrics import proposal_recall
from relaxdet.pipeline.model import propose_untrained
from relaxdet.pipeline.settings import Settings

LOWER_TOPS = (400, 200)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms"


def versus(
    bench: Harness,
    title: str,
    arguments: list[object],
    work: Callable[[Path], object],
    images: list[Path],
    peer: tuple[str, float],
    target: str,
) -> Iterator[Line]:
    """The time an image, decoding included, through Python and the CLI, beside a peer's name and time."""
    in_python = python_seconds(work, images)
    for way, seconds in (("Python", in_python), ("CLI", bench.cli_seconds(arguments, images, in_python))):
        yield Line(
            f"{title}, {way}", ms(seconds), f"{peer[0]} {ms(peer[1])}", f"{peer[1] / seconds:.2f}×", target
        )


def detection(
    bench: Harness, title: str, model: object, images: list[Path], peer: tuple[str, float], target: str
) -> Iterator[Line]:
    yield from versus(
        bench, title, ["detect", "--model", model], relaxdet.load(model).detect, images, peer, target
    )


def propose(bench: Harness) -> Iterator[Line]:
    """`propose --top 2000` against OpenCV's fast selective search."""
    name = bench.options.propose_model
    model, settings = relaxdet.load(name) if name else None, Settings()
    arguments = ["propose", "--top", TOP, *(["--model", name] if name else [])]

    def boxes(path: Path) -> object:
        image = read_image(path)
        return (model.propose(image, TOP) if model else propose_untrained(image, settings, TOP)).xyxy

    samples, searches = bench.selective_search
    for size, images, search in searches:
        peer = "selective search", search["seconds"]
        yield from versus(bench, f"propose, VOC, {size}", arguments, boxes, images, peer, "≥ 40×")
    ours = proposal_recall(samples, (boxes(sample.image) for sample in samples))
    theirs = proposal_recall(samples, map(as_boxes, searches[0][2]["boxes"]))
    objects = sum((~sample.ignored).sum() for sample in samples)
    for iou, recall in ours.items():
        yield Line(
            f"propose, recall of {objects} objects at IoU {iou}",
            f"{recall:.1%}",
            f"selective search {theirs[iou]:.1%}",
            f"{100 * (recall - theirs[iou]):+.1f} points",
            "≥ 0",
        )


def voc2007(bench: Harness) -> Iterator[Line]:
    """20-class detection against selective search alone."""
    for size, images, search in bench.selective_search[1]:
        peer = "selective search", search["seconds"]
        model = bench.options.voc_model
        yield from detection(bench, f"detect, VOC, {size}", model, images, peer, "≥ 12×")
        for top in LOWER_TOPS:
            arguments = ["detect", "--model", model, "--set", f"proposals.top={top}"]
            work = relaxdet.load(model, settings={"proposals.top": top}).detect
            yield from versus(
                bench, f"detect, VOC, top {top}, {size}", arguments, work, images, peer, "≥ 12×"
            )


def pedestrian(bench: Harness) -> Iterator[Line]:
    """Both pedestrian detectors against OpenCV's HOG people detector."""
    models = [("pedestrians", bench.options.pedestrian_model, "≥ 3×")]
    if bench.options.coarse_to_fine_model:
        models.append(("pedestrians coarse to fine", bench.options.coarse_to_fine_model, "≥ 5×"))
    people = [sample for sample in bench.parts("INRIAPerson")[1].load().samples if len(sample.boxes)]
    for size, images in bench.by_size(spread(people, bench.options.images)):
        peer = "OpenCV HOG", bench.peer("people", images=images)["seconds"]
        for title, model, target in models:
            yield from detection(bench, f"detect, {title}, {size}", model, images, peer, target)


def raccoon(bench: Harness) -> Iterator[Line]:
    """The default and the fast model against dlib's HOG detector."""
    test, dlib = bench.parts("raccoon")[1], bench.dlib("raccoon")
    dataset = test.load()
    for size, images in bench.by_size(dataset.samples):
        peer = "dlib", dlib.detect(images)["seconds"]
        for title, fast, target in (("default", False, "≥ 0.33×"), ("fast", True, "> 1×")):
            yield from detection(
                bench, f"detect, raccoon {title}, {size}", bench.raccoon_model(fast), images, peer, target
            )
    theirs = dlib.map(dataset)
    for title, fast, target in (("default", False, ""), ("fast", True, "≥ 2×")):
        ours = relaxdet.evaluate(test.path, model=bench.raccoon_model(fast)).map
        yield Line(
            f"AP50, raccoon {title}",
            f"{100 * ours:.1f}",
            f"dlib {100 * theirs:.1f}",
            f"{ours / theirs:.2f}×",
            target,
        )


def raccoon_photos(bench: Harness) -> list[Path]:
    return [sample.image for sample in bench.parts("raccoon")[1].load().samples]


def video(bench: Harness) -> Iterator[Line]:
    """Frames a second of the fast model."""
    photos, arguments = raccoon_photos(bench), ["detect", "--model", bench.raccoon_model(fast=True)]
    seconds = bench.less_start_up(arguments, bench.video(photos, bench.options.frames), photos[0], threads=2)
    yield Line(
        "640×480 video, raccoon fast, 2 threads", f"{bench.options.frames / seconds:.0f} fps", target="≥ 60"
    )


def training(bench: Harness) -> Iterator[Line]:
    """The CPU time of default training against dlib's."""
    for name in ("raccoon", "BCCD"):
        theirs = bench.dlib(name).training_cpu_seconds
        ours = bench.train(bench.parts(name)[0])[1].cpu_seconds
        yield Line(
            f"train, {name}, CPU time",
            f"{ours:.1f} s",
            f"dlib {theirs:.1f} s",
            f"{theirs / ours:.2f}×",
            "≥ 2×",
        )


def threads(bench: Harness) -> Iterator[Line]:
    """Two threads against one, on raccoon."""

    def gain(work: str, one: float, two: float) -> Line:
        return Line(
            f"2 threads, {work}", f"{two:.2f} s", f"1 thread {one:.2f} s", f"{one / two:.2f}×", "≥ 1.8×"
        )

    train = bench.parts("raccoon")[0]
    yield gain("training, whole process", *(bench.train(train, threads=count)[1].seconds for count in (1, 2)))
    photos, arguments = raccoon_photos(bench), ["detect", "--model", bench.raccoon_model(fast=False)]
    for work, source in (
        ("a folder", bench.copies(photos, bench.options.frames)),
        ("a video", bench.video(photos, bench.options.frames)),
    ):
        yield gain(work, *(bench.less_start_up(arguments, source, photos[0], count) for count in (1, 2)))
    # Two cores may share one's arithmetic, caches or clock, and then no program doubles its speed.
    folder = bench.copies(photos, bench.options.frames)
    alone = bench.command(arguments, folder).seconds
    with ThreadPoolExecutor(2) as pool:
        together = max(cost.seconds for cost in pool.map(partial(bench.command, arguments), [folder] * 2))
    yield Line(
        "the machine's own limit: 2 separate processes",
        f"{together:.2f} s",
        f"one alone {alone:.2f} s",
        f"{2 * alone / together:.2f}×",
    )


def start_up(bench: Harness) -> Iterator[Line]:
    """Whole processes, with kernels cached."""
    yield Line("--help", f"{min(cli('--help').seconds for _ in range(3)):.2f} s", target="≤ 0.3 s")
    model, photo = bench.options.voc_model, bench.photo
    seconds = bench.start_up(["detect", "--model", model], photo)
    yield Line("one photo, whole process, CLI", f"{seconds:.2f} s", target="≤ 1.5 s")
    script = "import sys, relaxdet; relaxdet.load(sys.argv[1]).detect(sys.argv[2])"
    seconds = run(sys.executable, "-c", script, model, photo).seconds
    yield Line("one photo, whole process, Python", f"{seconds:.2f} s", target="≤ 1.5 s")


def first_run(bench: Harness) -> Iterator[Line]:
    """The first detection after installing, which compiles the kernels."""
    empty_cache = {"NUMBA_CACHE_DIR": str(bench.new_folder())}
    model = bench.options.voc_model
    cost = cli("detect", "--model", model, bench.photo, environment=empty_cache)
    yield Line("one photo, first run", f"{cost.seconds:.1f} s", target="< 30 s")
