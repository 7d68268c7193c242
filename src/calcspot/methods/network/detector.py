"""The network method's steps, run one after another: normalise, score candidates, propose groups, score groups."""

from collections.abc import Sequence

import cv2
import numpy as np

from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.interface import RegionScores
from calcspot.methods.network.calcifications import CalcificationScorer, CandidateScores
from calcspot.methods.network.cluster_scoring import ClusterLogits, output_count, score_groups, score_region
from calcspot.methods.network.cluster_views import row_shapes, view_groups
from calcspot.methods.network.listing import list_findings
from calcspot.methods.network.normalise import Normalised, normalise
from calcspot.methods.network.proposals import propose, propose_in_box
from calcspot.methods.network.rule_scoring import score_by_rule
from calcspot.methods.network.runtime import Network, as_score
from calcspot.methods.network.settings import (
    CLUSTER_NET,
    ClusterInputs,
    NetworkSettings,
    arrays_of,
    graph_key,
    inputs_of,
)
from calcspot.storage.model_file import Model

_DOT_RADIUS = 3  # of a candidate in the filtered images, in working pixels


class RuleScoredDetector:
    """A model without a cluster network."""

    def __init__(self, model: Model) -> None:
        self.inputs = inputs_of(model)
        self.spacing_mm, self.anchored = self.inputs.spacing_mm, self.inputs.anchored
        self.settings = NetworkSettings.model_validate(model.description.settings)
        self.threshold = model.description.threshold
        self.score_candidates = CalcificationScorer(arrays_of(model), self.inputs)

    def detect(self, breast: Breast) -> Findings:
        image = normalise(breast, self.inputs)
        candidates, outlines = self.score_candidates(image)
        return list_findings(
            candidates,
            outlines,
            self._scored_groups(image, candidates),
            spacing_mm=self.spacing_mm,
            threshold=self.threshold,
            calcification_threshold=self.settings.calcification_threshold,
        )

    def filtered_images(self, breast: Breast) -> dict[str, np.ndarray]:
        image = normalise(breast, self.inputs)
        candidates, _ = self.score_candidates(image)
        cluster_scores = np.zeros_like(candidates.member)
        for group in self._scored_groups(image, candidates):
            cluster_scores[group.members] = group.score

        def dots(scores: np.ndarray) -> np.ndarray:
            canvas = np.zeros_like(breast.pixels)
            for index in np.argsort(scores):
                centre = np.rint(candidates.shapes.centres[index]).astype(int).tolist()
                cv2.circle(canvas, centre, _DOT_RADIUS, (float(scores[index]),), cv2.FILLED)
            return canvas

        return {
            "detail over noise": image.signal,
            "calcification score": dots(as_score(candidates.calcification)),
            "artery score": dots(as_score(candidates.artery)),
            "cluster score": dots(cluster_scores),
        }

    def _scored_groups(self, image: Normalised, candidates: CandidateScores) -> list[ScoredGroup]:
        lift = self.settings.lift(image.breast.stored_spacing_mm)
        return score_by_rule(candidates, self.spacing_mm, self.threshold, lift)


class NetworkDetector(RuleScoredDetector):
    """A model whose cluster network scores the groups. It diagnoses too."""

    def __init__(self, model: Model, clusters: ClusterInputs) -> None:
        super().__init__(model)
        self._clusters = clusters
        graph = model.arrays[graph_key(CLUSTER_NET)]
        self.cluster_net = Network(graph, row_shapes(clusters.view_side), output_count(clusters), batch_size=1)

    def score_regions(self, breast: Breast, boxes: np.ndarray) -> list[RegionScores]:
        image = normalise(breast, self.inputs)
        candidates, _ = self.score_candidates(image)
        groups = propose(candidates, self.spacing_mm, image.breast.searched_area_cm2, self._clusters)
        lift = self.settings.lift(breast.stored_spacing_mm)
        regions = []
        for box in boxes:
            logits = self._logits(image, candidates, propose_in_box(candidates, groups, box, self._clusters))
            regions.append(score_region(logits, self.settings, self.threshold, lift))
        return regions

    def _scored_groups(self, image: Normalised, candidates: CandidateScores) -> list[ScoredGroup]:
        groups = propose(candidates, self.spacing_mm, image.breast.searched_area_cm2, self._clusters)
        logits, lift = self._logits(image, candidates, groups), self.settings.lift(image.breast.stored_spacing_mm)
        return score_groups(groups, logits, self._clusters, self.settings, self.threshold, lift)

    def _logits(self, image: Normalised, candidates: CandidateScores, groups: Sequence[np.ndarray]) -> ClusterLogits:
        views = view_groups(image, candidates, groups, self._clusters, self._clusters.view_side)
        return ClusterLogits.split(self.cluster_net(*views.as_inputs()), self._clusters)


def load(model: Model) -> RuleScoredDetector:
    clusters = inputs_of(model).clusters
    return NetworkDetector(model, clusters) if clusters else RuleScoredDetector(model)
