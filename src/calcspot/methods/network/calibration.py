"""The operating point, from findings on patients that the networks behind them never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from calcspot.datasets import LabelledImage
from calcspot.evaluation import choose_threshold
from calcspot.findings import Findings
from calcspot.imaging.frame import Frame
from calcspot.methods.network.clustering import Thresholds, Verdicts, as_logit, as_score, assemble
from calcspot.methods.network.examples import read_as_benign
from calcspot.methods.network.normalise import COARSE_SPACING_MM

# Marked clusters an image that the operating point allows. Each is under what is promised, as samples are small.
FALSE_ON_FINE, FALSE_ON_COARSE, MARKS_ON_BENIGN = 0.12, 0.4, 0.5
_LOWEST, _HIGHEST = 0.04, 0.9
_ENOUGH_IMAGES = 10


@dataclass(frozen=True)
class HeldOut:
    """The verdicts on one training image, from the members that were trained without its patient."""

    labelled: LabelledImage
    verdicts: Verdicts
    frame: Frame
    stored_size: tuple[int, int]

    def findings(self, thresholds: Thresholds) -> Findings:
        return self.frame.findings_to_stored(assemble(self.verdicts, thresholds), *self.stored_size)


def calibrate(images: Sequence[HeldOut], start: Thresholds | None) -> Thresholds:
    """The most sensitive thresholds within the allowances. An adapted model's are never below those it started from."""
    coarse = [image for image in images if image.verdicts.stored_spacing_mm >= COARSE_SPACING_MM]
    fine = [image for image in images if image.verdicts.stored_spacing_mm < COARSE_SPACING_MM]
    fine_logit, coarse_logit = _lowest_logit(fine, FALSE_ON_FINE), _lowest_logit(coarse, FALSE_ON_COARSE)
    if start is not None:
        fine_logit = max(fine_logit, as_logit(start.cluster))
        coarse_logit = max(coarse_logit, as_logit(start.cluster) - start.coarse_lift)
    elif not (fine and coarse):
        fine_logit = coarse_logit = max(fine_logit, coarse_logit)
    return Thresholds(float(as_score(fine_logit)), coarse_lift=fine_logit - coarse_logit)


def _lowest_logit(images: Sequence[HeldOut], false_per_image: float) -> float:
    pairs = [(image.labelled, image.findings(Thresholds(_LOWEST))) for image in images]
    # Marks on breasts that were read as benign are counted as if they were false.
    benign = [
        (replace(labelled, marking="normal", calcifications=()), findings)
        for labelled, findings in pairs
        if labelled.marking != "normal" and read_as_benign(labelled)
    ]
    threshold = _LOWEST
    if any(labelled.marking != "partial" for labelled, _ in pairs):
        threshold = max(threshold, choose_threshold(pairs, false_per_image))
    if len(benign) >= _ENOUGH_IMAGES:
        threshold = max(threshold, choose_threshold(benign, MARKS_ON_BENIGN))
    return as_logit(min(threshold, _HIGHEST))
