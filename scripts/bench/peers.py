"""The other side of each ratio. It runs in the peers' environment, which has no relaxdet.

Usage: peers.py TASK JOB.json RESULT.json. Every task uses one thread.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import dlib
import numpy as np


def read(path: str) -> np.ndarray:
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)


def timed(work: Callable[[np.ndarray], object], images: list[str]) -> tuple[float, list]:
    """The seconds an image, decoding included, and each result."""
    work(cv2.resize(read(images[0]), (160, 160)))
    start = time.perf_counter()
    results = [work(read(path)) for path in images]
    return (time.perf_counter() - start) / len(images), results


def selective_search(images: list[str], top: int) -> dict:
    def search(image: np.ndarray) -> list:
        searcher = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
        searcher.setBaseImage(image)
        searcher.switchToSelectiveSearchFast()
        boxes = searcher.process()[:top]
        boxes[:, 2:] += boxes[:, :2]
        return boxes.tolist()

    seconds, boxes = timed(search, images)
    return {"seconds": seconds, "boxes": boxes}


def people(images: list[str]) -> dict:
    hog = cv2.HOGDescriptor()
    hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    seconds, _ = timed(lambda image: hog.detectMultiScale(image, winStride=(8, 8), scale=1.05), images)
    return {"seconds": seconds}


def dlib_train(images: list[str], classes: list[dict], folder: str) -> dict:
    """One HOG detector a class, with the options of dlib's own training example."""
    start = time.process_time()
    options = dlib.simple_object_detector_training_options()
    options.add_left_right_image_flips, options.C, options.num_threads = True, 5, 1
    options.upsample_limit = 0
    pictures = [cv2.cvtColor(read(path), cv2.COLOR_BGR2RGB) for path in images]
    for class_id, labels in enumerate(classes):
        options.detection_window_size = labels["window_area"]
        boxes = [
            [dlib.rectangle(x1, y1, x2 - 1, y2 - 1) for x1, y1, x2, y2 in each] for each in labels["boxes"]
        ]
        dlib.train_simple_object_detector(pictures, boxes, options).save(f"{folder}/{class_id}.svm")
    return {"cpu_seconds": time.process_time() - start}


def dlib_detect(images: list[str], folder: str, class_count: int) -> dict:
    """Timed at dlib's own threshold. The results, for AP, are a longer ranked list."""
    detectors = [dlib.simple_object_detector(f"{folder}/{class_id}.svm") for class_id in range(class_count)]

    def detect(image: np.ndarray, threshold: float = 0) -> list:
        picture = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        found = dlib.simple_object_detector.run_multiple(detectors, picture, 0, threshold)
        return [
            [box.left(), box.top(), box.right() + 1, box.bottom() + 1, score, class_id]
            for box, score, class_id in zip(*found, strict=True)
        ]

    seconds, _ = timed(detect, images)
    return {"seconds": seconds, "detections": [detect(read(path), -1) for path in images]}


if __name__ == "__main__":
    cv2.setNumThreads(1)
    task, job, result = sys.argv[1:]
    tasks = {task.__name__: task for task in (selective_search, people, dlib_train, dlib_detect)}
    Path(result).write_text(json.dumps(tasks[task](**json.loads(Path(job).read_text()))))
