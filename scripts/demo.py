"""Trains, detects and evaluates as a user would, and leaves drawn pictures. `make demo` runs it."""

import argparse
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import skimage.data

from relaxdet.data.scenes import write_scenes

SAMPLE_PHOTOS = {
    "astronaut.png": "Eileen Collins, by NASA; public domain",
    "chelsea.png": "Chelsea the cat, by Stefan van der Walt; CC0",
    "motorcycle_left.png": "Middlebury 2014 stereo data, by Nera Nesic, Porter Westling, Xi Wang, "
    "York Kitajima, Greg Krathwohl and Daniel Scharstein",
}


def relaxdet(*arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    print(f"\n$ relaxdet {shlex.join(words)}", flush=True)
    if status := subprocess.run([sys.executable, "-m", "relaxdet", *words]).returncode:
        sys.exit(status)


def draw_on_sample_photos(out: Path) -> None:
    photos, drawn = out / "photos", out / "photos-drawn"
    photos.mkdir(exist_ok=True)
    for name in SAMPLE_PHOTOS:
        shutil.copy(Path(skimage.data.data_dir, name), photos)
    relaxdet("detect", "--model", "voc2007", photos, "--draw", drawn, "--format", "csv")
    lines = ["Photos from scikit-image's samples:", *(f"{name}: {by}" for name, by in SAMPLE_PHOTOS.items())]
    (drawn / "CREDITS.txt").write_text("\n".join(lines) + "\n")
    print("", *lines, f"The bundled model's pictures are in {drawn}", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="labelled photos; by default, synthetic scenes are made")
    parser.add_argument("--out", type=Path, default=Path("runs/demo"))
    options = parser.parse_args()
    out = options.out / ("own-data" if options.data else "scenes")
    common = "--data", options.data or write_scenes(out / "data"), "--model", out / "model"
    relaxdet("train", *common)
    relaxdet("detect", *common, "--out", out / "detections.json", "--draw", out / "drawn")
    relaxdet("eval", *common, "--stages", "--report", out / "report.html")
    draw_on_sample_photos(options.out)
    print(f"\nThe trained model's pictures are in {out / 'drawn'}, and its report is {out / 'report.html'}")


if __name__ == "__main__":
    main()
