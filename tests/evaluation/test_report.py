"""The report as a real browser shows it."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from relaxdet.pipeline.evaluate import evaluate
from relaxdet.pipeline.parallel import Workers
from relaxdet.results.writers import open_results
from tests.evaluation.cases import ScriptedModel, dataset_of, found, labelled

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")

MARKUP = '"><b id=injected>{{ 7 * 7 }} & é</b>'
CAT, DOG = [0, 0, 40, 40], [50, 0, 90, 40]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of a model or of each image's detections. It must load nothing and log nothing."""
    page, path, events = browser.new_page(), tmp_path / "report.html", []
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))

    def open_report(dataset, source, **options):
        if isinstance(source, list):
            with open_results(tmp_path / "in.json", "json", dataset.classes, dataset.category_ids) as writer:
                for sample, detections in zip(dataset.samples, source, strict=True):
                    writer.add(sample.name, sample.image_id, detections)
            source = tmp_path / "in.json"
        with Workers(1) as workers:
            evaluate(dataset, source, workers, report=path, **options)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert events == [path.as_uri()]


def cells(page, table):
    rows = page.locator(f"{table} tr").all()
    return [[text.strip() for text in row.locator("th, td:not(.wide)").all_inner_texts()] for row in rows]


def test_a_models_report_has_every_part(show):
    red = np.full((100, 100, 3), (0, 0, 255), np.uint8)
    dataset = dataset_of(labelled([CAT, DOG], [0, 1], image=red), labelled([], name="empty.png"))
    page = show(dataset, ScriptedModel(trained_on=["a.png"]))
    assert page.locator(".tile b").all_inner_texts() == ["50.0%", "50.0%", "50.0%", "1.00", "1.00"]
    assert "training accuracy" in page.inner_text(".caution")
    assert cells(page, "#classes")[2] == ["cat", "1", "100.0%", "40.0%", "50.0%", "100.0%", "0.50"]
    assert page.locator("path.final").evaluate_all("paths => paths.map(p => p.getBBox().width)") == [0, 100]
    assert cells(page, "#stages .plain")[2:] == [["detector", "0.0%", ""], ["+ descent", "50.0%", "+50.0"]]
    assert [row[:2] for row in cells(page, "#errors") if row[1] != "0"] == [
        ["background", "1"],
        ["missed", "1"],
    ]
    assert cells(page, "#confusion") == [
        ["", "dog", "cat", "(nothing)"],
        ["dog", "", "", "1"],
        ["cat", "", "1", ""],
        ["(nothing)", "", "1", ""],
    ]
    shot = page.locator("#missed + .gallery svg").screenshot()
    pixels = cv2.imdecode(np.frombuffer(shot, np.uint8), cv2.IMREAD_COLOR)
    assert np.median(pixels, axis=(0, 1)) == pytest.approx([0, 0, 255], abs=4)


def test_names_stay_text_and_fit_a_phone(show):
    name = MARKUP + "x" * 200
    dataset = dataset_of(labelled([CAT, DOG], [0, 1], name=f"{name}.png"), classes=(name, "</style></svg>"))
    page = show(dataset, [found([CAT, DOG])], metric="coco")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.locator("#injected").count() == 0
    assert [row[0] for row in cells(page, "#classes")[1:3]] == list(dataset.classes)
    assert set(page.locator(".gallery small").all_inner_texts()) == {f"{name}.png"}
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_lost_image_and_a_box_off_the_image_cost_no_report(show, tmp_path):
    samples = labelled([CAT]), labelled([CAT], name="lost.png", image=tmp_path / "lost.png")
    page = show(dataset_of(*samples), [found([CAT, [-900, 500, -800, 500]]), found([])], metric="miss-rate")
    assert page.locator("#background + .gallery image").count() == 1
    assert "cannot be read" in page.inner_text("#missed + .gallery")
    assert page.locator("#stages").count() == 0


def test_of_many_classes_the_matrix_keeps_the_confused_ones(show):
    classes = tuple(f"class {index}" for index in range(40))
    samples = [replace(labelled([CAT], index), name=f"{index}.png") for index in range(40)]
    page = show(dataset_of(*samples, classes=classes), [found([CAT], 0.9, min(i, 38)) for i in range(40)])
    names = page.locator(".matrix tbody th").all_inner_texts()
    assert (len(names), names[-3:]) == (31, ["class 38", "class 39", "(nothing)"])
