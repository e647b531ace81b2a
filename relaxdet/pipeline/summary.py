"""What training chose and measured, in words."""

from dataclasses import dataclass
from statistics import fmean

from relaxdet.pipeline.artifacts import Artifact, all_parts


@dataclass(frozen=True, eq=False)
class Summary:
    artifacts: tuple[Artifact, ...]

    @property
    def held_out(self) -> dict[str, dict[str, float]]:
        """AP at IoU 0.5 by stage and class, on training images that the scoring member never saw."""
        return {artifact.stage: artifact.held_out for artifact in self.artifacts if artifact.decision}

    def lines(self) -> list[str]:
        setup = all_parts(self.artifacts).setup
        if setup is None:
            return []
        last, framing = self.artifacts[-1], setup.framing
        changes = ["zoom", "light"] + ["flips"] * setup.symmetries.flips
        changes += ["quarter turns"] * setup.symmetries.rotations
        held_out = (setup.folds < setup.members).sum()
        lines = [
            f"classes: {', '.join(last.classes)}",
            f"images: {len(setup.folds):,}, of which {held_out:,} have held-out scores",
            f"resolution: up to {framing.pixels / 1e6:.2f} megapixels and {framing.max_scale:.2f}× the photo",
            f"augmentation: {', '.join(changes)}",
        ]
        for artifact in self.artifacts:
            lines += [f"{artifact.stage}: {note}" for note in artifact.notes]
            if artifact.held_out:
                lines.append(
                    f"{artifact.stage}: held-out mAP50 {100 * fmean(artifact.held_out.values()):.1f}"
                )
        if last.decision:
            voting = "with" if last.decision.voting else "without"
            lines.append(f"suppression: at IoU {last.decision.overlap}, {voting} voting")
            width = max(len(name) for name in ("class", *last.classes))
            lines.append(f"{'class':<{width}}  held-out AP50  threshold")
            for name, threshold in zip(last.classes, last.decision.calibration.best_f1, strict=True):
                precision = f"{100 * last.held_out[name]:.1f}" if name in last.held_out else "too few"
                lines.append(f"{name:<{width}}  {precision:>13}  {threshold:9.2f}")
        return lines
