"""Runs the training stages in order, reusing each artifact that its data and settings still match."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from relaxdet.data.dataset import Dataset
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError, UsageError
from relaxdet.labelled import Labelled
from relaxdet.pipeline import artifacts
from relaxdet.pipeline.artifacts import STAGES, Artifact, stages_of
from relaxdet.pipeline.chain import Chain, Parts
from relaxdet.pipeline.decision import Decision, clear_gain, fit_decision
from relaxdet.pipeline.framing import Tile
from relaxdet.pipeline.image_keys import image_key
from relaxdet.pipeline.job import Cache, TrainingJob, ViewMaker
from relaxdet.pipeline.parallel import Workers
from relaxdet.pipeline.settings import Settings
from relaxdet.pipeline.stage_settings import changed_setting
from relaxdet.pipeline.summary import Summary
from relaxdet.pipeline.survey import data_fingerprint, survey
from relaxdet.pipeline.train_descent import train_descent
from relaxdet.pipeline.train_detector import train_detector
from relaxdet.pipeline.train_proposals import train_proposals
from relaxdet.pipeline.train_relocalization import train_relocalization
from relaxdet.pipeline.train_verifier import for_release, train_verifier

__all__ = ["STAGES", "Summary", "inherited", "train_stages"]

_TRAINERS = dict(
    zip(STAGES, (train_proposals, train_detector, train_descent, train_relocalization), strict=True)
)
_MOST_CACHE_GB = 2.0
_GOOD_ENOUGH, _FEWEST_TO_VERIFY = 0.8, 300


def inherited(folder: Path, stage: str) -> dict[str, Any]:
    """The settings, classes and split that the stages before `stage` were trained with."""
    for earlier in reversed(STAGES[: STAGES.index(stage)]):
        if artifacts.artifact_path(folder, earlier).exists():
            artifact = artifacts.read(folder, earlier)
            return {**artifact.settings, "classes": list(artifact.classes), "split": artifact.split}
    return {}


def train_stages(
    dataset: Dataset,
    folder: Path,
    settings: Settings,
    workers: Workers,
    stages: Sequence[str] = STAGES,
    say: Callable[[str], None] = lambda line: None,
) -> Summary:
    """Train consecutive `stages` into a folder that holds the ones before them."""
    applicable = stages_of(settings.detector.kind)
    for stage in (stage for stage in stages if stage not in applicable):
        say(f"The {stage} stage does not apply to the {settings.detector.kind} detector.")
    wanted = [stage for stage in stages if stage in applicable]
    if not wanted:
        return Summary(())
    if not any((~sample.ignored).any() for sample in dataset.samples):
        raise RelaxdetError("The data has no labelled objects to train on. Run `relaxdet check` on it.")
    done = artifacts.read_stages(folder, applicable[: applicable.index(wanted[0])])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RelaxdetError(f"Cannot make the model folder {folder}: {error.strerror}.") from error
    keys = list(workers.map(image_key, [sample.image for sample in dataset.samples], "checking images"))
    run = _Run(dataset, keys, data_fingerprint(dataset, keys), settings, workers, say)
    for artifact in done:
        if reason := run.mismatch(artifact):
            raise UsageError(
                f"{artifacts.artifact_path(folder, artifact.stage)} was trained with {reason}. "
                f"Run `relaxdet train-{artifact.stage}` again first, or `relaxdet train`."
            )
    for stage in wanted:
        if kept := run.reusable(folder, stage, done):
            say(f"The {stage} stage is up to date.")
        done.append(kept or artifacts.save(run.train(stage, done), folder))
    return Summary(tuple(done))


@dataclass(eq=False)
class _Run:
    dataset: Dataset
    image_keys: list[int]
    fingerprint: str
    settings: Settings
    workers: Workers
    say: Callable[[str], None]
    job: TrainingJob | None = None

    def mismatch(self, artifact: Artifact) -> str | None:
        """How an artifact's training differed from this one, if it did."""
        if artifact.classes != self.dataset.classes:
            return f"other classes ({', '.join(artifact.classes)})"
        if artifact.data != self.fingerprint:
            return "other images or labels"
        changed = changed_setting(artifact.settings, self.settings.recipe(), artifact.stage)
        return changed and f"another value of {changed}"

    def reusable(self, folder: Path, stage: str, earlier: list[Artifact]) -> Artifact | None:
        with suppress(RelaxdetError):
            artifact = artifacts.read(folder, stage)
            if artifact.trained_on == artifacts.fingerprints(earlier) and not self.mismatch(artifact):
                return artifact
        return None

    def train(self, stage: str, earlier: list[Artifact]) -> Artifact:
        parts = artifacts.all_parts(earlier)
        job = self.job = self.job or self._make_job(parts)
        first = Parts(setup=None if earlier else job.setup)
        learned, notes = _TRAINERS[stage](job, Chain(parts | first, self.settings))
        decision, held_out = None, dict[str, float]()
        if stage != "proposals":
            decision, held_out = _decide(job, Chain(parts | first | learned, self.settings), stage)
        if decision and stage == "detector":
            learned |= Parts(confident=decision.raw_scores_at(self.settings.sdm.min_chance))
        if decision and stage == "reloc" and self._worth_verifying(job, held_out):
            verifier = train_verifier(job, Chain(parts | learned, self.settings), decision.raw_calibration)
            trial = _decide(job, Chain(parts | learned | Parts(verifier=verifier), self.settings), stage)
            gain = _mean(trial[1]) - _mean(held_out)
            if self.settings.reloc.verifier or gain > clear_gain(job.object_counts):
                (decision, held_out), learned = trial, learned | Parts(verifier=for_release(verifier))
                notes.append(f"a verifier changes the held-out mAP50 by {100 * gain:+.1f}")
        return Artifact(
            stage,
            self.settings.recipe(),
            self.dataset.classes,
            self.dataset.split,
            self.fingerprint,
            artifacts.fingerprints(earlier),
            first | learned,
            decision,
            held_out,
            tuple(notes),
        )

    def _worth_verifying(self, job: TrainingJob, held_out: dict[str, float]) -> bool:
        asked = self.settings.reloc.verifier
        if asked is None:
            return _mean(held_out) < _GOOD_ENOUGH and job.object_counts.sum() >= _FEWEST_TO_VERIFY
        return asked

    def _make_job(self, parts: Parts) -> TrainingJob:
        memory_gb = self.settings.memory_gb or psutil.virtual_memory().available / 1e9
        cache = Cache(min(memory_gb / 8, _MOST_CACHE_GB) * 1e9)
        setup = parts.setup or survey(
            self.dataset, self.image_keys, self.settings, self.workers, cache, self.say
        )
        readable = set(setup.image_keys.tolist())
        samples = [s for s, key in zip(self.dataset.samples, self.image_keys, strict=True) if key in readable]
        maker = ViewMaker(samples, setup, self.settings, cache)
        return TrainingJob(maker, self.dataset.classes, self.workers, memory_gb * 1e9)


def _mean(precisions: dict[str, float]) -> float:
    return sum(precisions.values()) / max(len(precisions), 1)


def _decide(job: TrainingJob, chain: Chain, stage: str) -> tuple[Decision, dict[str, float]]:
    views = job.held_out_views()
    tiles = job.map_tiles(partial(_held_out, chain, stage), views, f"{stage}: held-out images")
    found = [Detections.join(parts) for parts in tiles]
    images = [view.image for view in views]
    samples, folds = [job.samples[image] for image in images], job.setup.folds[images]
    decision, precisions = fit_decision(samples, found, folds, job.classes, job.settings.suppression)
    # A class that lies in one fold is learned by every member, so its AP would be a training AP.
    pairs = zip(job.samples, job.setup.folds, strict=True)
    places = {(job.classes[c], fold) for sample, fold in pairs for c in sample.class_ids[~sample.ignored]}
    spread = Counter(name for name, _ in places)
    return decision, {name: value for name, value in precisions.items() if spread[name] > 1}


def _held_out(chain: Chain, stage: str, tile: Tile, labelled: Labelled) -> Detections:
    return chain.on_tile(stage, tile, labelled.scene, labelled.member)
