"""The method as published: a region is judged by the 14 features of all its stretched pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.imaging.grouping import group
from calcspot.methods.wavelet.classification import Step
from calcspot.methods.wavelet.description import describe_regions
from calcspot.methods.wavelet.finder import LISTED_SPECKS, assemble
from calcspot.methods.wavelet.regions import cut_out, regions_round
from calcspot.methods.wavelet.segmentation import Segmenter, daubechies_band_pass
from calcspot.methods.wavelet.specks import find_specks
from calcspot.storage.archive import Arrays

if TYPE_CHECKING:
    from calcspot.methods.wavelet.cases import Case

_BATCH = 32  # regions described at a time, which bounds memory


@dataclass(frozen=True)
class PublishedFinder:
    """The paper does not say how it searches a whole image. This one classifies a region round each group of specks."""

    variant: ClassVar[str] = "published"
    segmenter: ClassVar[Segmenter] = Segmenter(0.2, daubechies_band_pass, edge_threshold=2.0, wavelet_threshold=2.0)

    step: Step

    @classmethod
    def survey(cls, breast: Breast, regions: np.ndarray) -> Arrays:
        found, _ = find_specks(breast, cls.segmenter.segment(breast.pixels, breast.mask))
        specks = {name: values[:LISTED_SPECKS] for name, values in found.items()}
        points = specks["points"]
        groups = group(points * breast.spacing_mm, specks["heights"], min_share=0.5)
        group_of = np.full(len(points), -1)
        for number, members in enumerate(groups):
            group_of[members] = number
        centres = np.reshape([points[members].mean(axis=0) for members in groups], (-1, 2))
        boxes = np.vstack([regions, regions_round(centres, breast.spacing_mm)])
        batches = np.array_split(boxes, 1 + len(boxes) // _BATCH)
        features = np.vstack([describe_regions(cut_out(breast, batch)) for batch in batches])
        region_features, group_features = np.split(features, [len(regions)])
        return specks | {"group_of": group_of, "region_features": region_features, "group_features": group_features}

    @classmethod
    def fit(cls, cases: Sequence["Case"], seed: int) -> Self:
        from calcspot.methods.wavelet.cases import region_folds

        features = np.vstack([case.survey["region_features"] for case in cases])
        return cls(Step.fit(features, np.hstack([case.abnormal for case in cases]), region_folds(cases, seed)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(Step.from_arrays(arrays, "finding."))

    def to_arrays(self) -> Arrays:
        return self.step.to_arrays("finding.")

    def findings(self, survey: Arrays, threshold: float) -> Findings:
        scores = self.step.scores(survey["group_features"])
        groups = [np.flatnonzero(survey["group_of"] == number) for number in range(len(scores))]
        return assemble(
            survey, dict(enumerate(survey["heights"])), groups, scores, threshold, self.segmenter.spacing_mm
        )

    def finding_scores(self, survey: Arrays) -> np.ndarray:
        return self.step.scores(survey["region_features"])

    def pathology_features(self, survey: Arrays) -> np.ndarray:
        return survey["region_features"]
