"""Every variant of the method that the paper compares, from one scoring of an image's proposals."""

from dataclasses import replace

import numpy as np

from relaxdet.boxes import clip
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError
from relaxdet.features.scene import Scene
from relaxdet.pipeline.chain import Chain
from relaxdet.pipeline.model import Model
from relaxdet.proposals.cues import segment_boxes

CUE_COUNTS = (1, 2, 4, 8)
COARSE, FIXED_ASPECT, DESCENT, RELOCATED = "Regionlets", "LRS w/o aspect ratio", "LRS", "LRS-RR"
STAGES = {COARSE: "detector", FIXED_ASPECT: "sdm", DESCENT: "sdm", RELOCATED: "reloc"}
"""The stage that each method ends with."""
SEARCHES = (COARSE, FIXED_ASPECT, DESCENT)

Variant = tuple[str, int]
"""A method and a number of cues."""
VARIANTS = (*((method, cues) for method in SEARCHES for cues in CUE_COUNTS), (RELOCATED, 8))


def whole_scene(model: Model, image: np.ndarray) -> Scene:
    setup = model.chain.setup
    tile = next(setup.framing.tiles(image))
    if tile.image.shape != image.shape:
        raise RelaxdetError(
            f"The model scales or tiles a {image.shape[1]}×{image.shape[0]} photo, "
            "but the paper's recipe reads VOC's photos whole and at their own size."
        )
    return Scene(tile.image, setup.channels)


def search(model: Model, image: np.ndarray) -> tuple[list[np.ndarray], dict[Variant, Detections]]:
    """The proposals for each of `CUE_COUNTS`, and the ranked list of each variant."""
    chain, scene = model.chain, whole_scene(model, image)
    boxes, _, tags = segment_boxes(scene.image, model.settings.proposals.segmentation)
    in_cue_set = [tags & (2**cues - 1) != 0 for cues in CUE_COUNTS]
    scored = chain.detector.classify(scene, boxes, None)
    rows = _rows_among(scored.xyxy, boxes)
    shortlists = [chain.shortlist(scene, scored[member[rows]]) for member in in_cue_set]
    lists = {
        COARSE: shortlists,
        FIXED_ASPECT: _descend_each(_without_aspect(chain), scene, shortlists),
        DESCENT: _descend_each(chain, scene, shortlists),
    }
    raw = {(method, cues): lists[method][row] for method in SEARCHES for row, cues in enumerate(CUE_COUNTS)}
    raw[RELOCATED, 8] = chain.relocate(scene, raw[DESCENT, 8], None)
    ranked = {variant: _ranked(model, STAGES[variant[0]], scene, found) for variant, found in raw.items()}
    return [boxes[member] for member in in_cue_set], ranked


def _without_aspect(chain: Chain) -> Chain:
    sdm = chain.settings.sdm.model_copy(update={"aspect": False})
    return replace(chain, settings=chain.settings.model_copy(update={"sdm": sdm}))


def _descend_each(chain: Chain, scene: Scene, shortlists: list[Detections]) -> list[Detections]:
    """A detection that is on several lists descends once."""
    joined = Detections.join(shortlists)
    keys = _row_keys(np.column_stack([joined.xyxy, joined.class_ids]))
    _, distinct, places = np.unique(keys, return_index=True, return_inverse=True)
    stops = chain.descend(scene, joined[distinct], None)
    ends = np.cumsum([len(found) for found in shortlists])
    pairs = zip(shortlists, np.split(places, ends[:-1]), strict=True)
    return [chain.searched(coarse, [stop[rows] for stop in stops]) for coarse, rows in pairs]


def _ranked(model: Model, stage: str, scene: Scene, found: Detections) -> Detections:
    decision = model.artifacts[model.stages.index(stage)].decision
    assert decision
    found = decision.ranked(found, model.settings.suppression)
    return replace(found, xyxy=clip(found.xyxy, scene.width, scene.height), classes=model.classes)


def _rows_among(boxes: np.ndarray, among: np.ndarray) -> np.ndarray:
    keys = _row_keys(among)
    order = np.argsort(keys)
    return order[np.searchsorted(keys[order], _row_keys(boxes))]


def _row_keys(table: np.ndarray) -> np.ndarray:
    """Each row as one value that can be sorted."""
    return np.ascontiguousarray(table, np.float32).view(f"V{4 * table.shape[1]}").ravel()
