"""The network method's steps, run one after another: normalise, score candidates, propose groups, score groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.interface import RegionScores
from calcspot.methods.network.arteries import confirmed_arteries
from calcspot.methods.network.calcifications import CalcificationScorer, CandidateScores, crowding_warnings
from calcspot.methods.network.cluster_scoring import (
    ClusterLogits,
    both_opinions,
    output_count,
    score_groups,
    score_region,
    worth_a_picture,
)
from calcspot.methods.network.group_features import GROUP_FEATURES, describe_groups
from calcspot.methods.network.group_pictures import PICTURE_CHANNELS, cut_windows, picture_of
from calcspot.methods.network.listing import list_findings, score_images
from calcspot.methods.network.normalise import normalise
from calcspot.methods.network.proposals import propose, propose_in_box
from calcspot.methods.network.runtime import Network, turned
from calcspot.methods.network.settings import FEATURE_NET, PICTURE_NET, NetworkSettings, graph_key, inputs_of
from calcspot.storage.model_file import Model


class NetworkDetector:
    """A loaded network model. It diagnoses too."""

    def __init__(self, model: Model) -> None:
        self.inputs = inputs_of(model)
        self.spacing_mm, self.anchored = self.inputs.spacing_mm, self.inputs.anchored
        self.settings = NetworkSettings.model_validate(model.description.settings)
        self.threshold = model.description.threshold
        self.score_candidates = CalcificationScorer(model.arrays, self.inputs)
        side, outputs = self.inputs.clusters.view_side, output_count(self.inputs.clusters)
        self.feature_net = Network(model.arrays[graph_key(FEATURE_NET)], [(GROUP_FEATURES,)], outputs, batch_size=256)
        picture_shape = PICTURE_CHANNELS, side, side
        self.picture_net = Network(model.arrays[graph_key(PICTURE_NET)], [picture_shape], outputs, batch_size=2)

    def detect(self, breast: Breast) -> Findings:
        candidates, outlines = self.score_candidates(normalise(breast, self.inputs))
        groups = self._scored_groups(breast, candidates)
        findings = list_findings(
            candidates,
            outlines,
            groups,
            confirmed_arteries(candidates, groups, self.threshold, self.spacing_mm),
            spacing_mm=self.spacing_mm,
            threshold=self.threshold,
            calcification_threshold=self.settings.calcification_threshold,
        )
        return replace(findings, warnings=crowding_warnings(candidates, self.inputs, breast.searched_area_cm2))

    def filtered_images(self, breast: Breast) -> dict[str, np.ndarray]:
        image = normalise(breast, self.inputs)
        candidates, _ = self.score_candidates(image)
        return score_images(image, candidates, self._scored_groups(breast, candidates))

    def score_regions(self, breast: Breast, boxes: np.ndarray) -> list[RegionScores]:
        candidates, _ = self.score_candidates(normalise(breast, self.inputs))
        groups = propose(candidates, self.spacing_mm, breast.searched_area_cm2, self.inputs.clusters)
        offset, regions = self.settings.logit_offset(breast.image_kind), []
        for box in boxes:
            logits = self._logits(breast, candidates, propose_in_box(candidates, groups, box, self.inputs.clusters))
            regions.append(score_region(logits, offset, self.threshold, self.settings.judges_malignancy))
        return regions

    def _scored_groups(self, breast: Breast, candidates: CandidateScores) -> list[ScoredGroup]:
        clusters = self.inputs.clusters
        groups = propose(candidates, self.spacing_mm, breast.searched_area_cm2, clusters)
        logits = self._logits(breast, candidates, groups)
        return score_groups(groups, logits, breast.image_kind, clusters, self.settings, self.threshold)

    def _logits(self, breast: Breast, candidates: CandidateScores, groups: Sequence[np.ndarray]) -> ClusterLogits:
        clusters = self.inputs.clusters
        centres, features = describe_groups(breast, candidates, groups, clusters)
        by_features = self.feature_net(features)
        asked = worth_a_picture(by_features, clusters)
        by_picture = by_features[asked]
        for row, centre in enumerate(centres[asked]):
            (pixels,), (zones,) = cut_windows(breast, centre[None], clusters.view_side)
            picture = picture_of(pixels, zones, self.inputs)
            by_picture[row] = self.picture_net(np.stack((picture, turned(picture)))).mean(axis=0)
        return both_opinions(by_features, asked, by_picture, clusters)


def load(model: Model) -> NetworkDetector:
    return NetworkDetector(model)
