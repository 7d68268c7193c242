"""Their detectors: today's steps, with an ensemble for a patch classifier, and their own scoring of groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calcspot.findings import BenignType, Findings
from calcspot.imaging.breast import Breast
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.interface import RegionScores
from calcspot.methods.legacy.network.rule_scoring import score_by_rule
from calcspot.methods.legacy.network.stored import Inputs, Settings, arrays_of, inputs_of
from calcspot.methods.network.arteries import Arteries, arterial_candidates, artery_length_mm
from calcspot.methods.network.calcifications import (
    CalcificationScorer,
    CandidateScores,
    crowding_warnings,
    patch_network,
)
from calcspot.methods.network.cluster_scoring import VASCULAR, ClusterLogits, output_count, reliable_words, score_region
from calcspot.methods.network.group_features import NEAR_FEATURES, describe_groups
from calcspot.methods.network.listing import list_findings, score_images
from calcspot.methods.network.normalise import Normalised, normalise
from calcspot.methods.network.proposals import candidate_weights, propose, propose_in_box
from calcspot.methods.network.runtime import Network, as_score, sigmoid
from calcspot.methods.network.settings import GroupInputs
from calcspot.storage.archive import Arrays
from calcspot.storage.model_file import Model

_ENSEMBLE_SIZE = 4
_SHORTEST_ARTERY_MM = 15  # a third of their shorter ones are none
_EVIDENCE_CELL, _EVIDENCE_CHANNELS, _MOST_EVIDENCE, _FAINT_LOGIT = 4, 4, 2.0, 3


class _EnsembleScorer(CalcificationScorer):
    """In 0.2.0 one member takes the first look, and the others the second. In 0.1.0 all take the first."""

    def __init__(self, arrays: Arrays, inputs: Inputs) -> None:
        super().__init__(arrays, inputs)
        self._screen = patch_network(arrays["patch_screen.onnx"], inputs) if inputs.screened else None

    def first_look(self, patches: np.ndarray, context: np.ndarray) -> np.ndarray:
        return (self._screen or self.patch_classifier)(patches, context)

    def second_look(self, patches: np.ndarray, context: np.ndarray, logits: np.ndarray) -> np.ndarray:
        if self._screen is None:
            return logits
        others = self.patch_classifier(patches, context)
        return others + (logits - others) / _ENSEMBLE_SIZE


class RuleScoredDetector:
    """A model of 0.1.0."""

    def __init__(self, model: Model) -> None:
        self.inputs = inputs_of(model)
        self.spacing_mm, self.anchored = self.inputs.spacing_mm, self.inputs.anchored
        self.settings = Settings.model_validate(model.description.settings)
        self.threshold = model.description.threshold
        self.score_candidates = _EnsembleScorer(arrays_of(model), self.inputs)

    def detect(self, breast: Breast) -> Findings:
        image = normalise(breast, self.inputs)
        candidates, outlines = self.score_candidates(image)
        groups = self._scored_groups(image, candidates)
        arterial = arterial_candidates(candidates, groups, self.threshold)
        length_mm = artery_length_mm(candidates.shapes.centres * self.spacing_mm, arterial)
        findings = list_findings(
            candidates,
            outlines,
            groups,
            Arteries(arterial, None if 0 < length_mm < _SHORTEST_ARTERY_MM else length_mm),
            spacing_mm=self.spacing_mm,
            threshold=self.threshold,
            calcification_threshold=self.settings.calcification_threshold,
        )
        return replace(findings, warnings=crowding_warnings(candidates, self.inputs, breast.searched_area_cm2))

    def filtered_images(self, breast: Breast) -> dict[str, np.ndarray]:
        image = normalise(breast, self.inputs)
        candidates, _ = self.score_candidates(image)
        return score_images(image, candidates, self._scored_groups(image, candidates))

    def _scored_groups(self, image: Normalised, candidates: CandidateScores) -> list[ScoredGroup]:
        offset = self.settings.logit_offset(image.breast.stored_spacing_mm)
        return score_by_rule(candidates, self.spacing_mm, self.threshold, offset)


class ClusterNetDetector(RuleScoredDetector):
    """A model of 0.2.0, whose one cluster network sees a group's signal, a map of its evidence, and its features."""

    def __init__(self, model: Model, clusters: GroupInputs) -> None:
        super().__init__(model)
        self._clusters, side, cells = clusters, clusters.view_side, clusters.view_side // _EVIDENCE_CELL
        shapes: list[tuple[int, ...]] = [(side, side), (_EVIDENCE_CHANNELS, cells, cells), (NEAR_FEATURES,)]
        # It has no logit of an artery.
        self._cluster_net = Network(model.arrays["cluster_net.onnx"], shapes, output_count(clusters) - 1, batch_size=1)

    def score_regions(self, breast: Breast, boxes: np.ndarray) -> list[RegionScores]:
        image = normalise(breast, self.inputs)
        candidates, _ = self.score_candidates(image)
        groups = propose(candidates, self.spacing_mm, breast.searched_area_cm2, self._clusters)
        offset, regions = self.settings.logit_offset(breast.stored_spacing_mm), []
        for box in boxes:
            logits = self._logits(image, candidates, propose_in_box(candidates, groups, box, self._clusters))
            regions.append(score_region(logits, offset, self.threshold, self.settings.judges_malignancy))
        return regions

    def _scored_groups(self, image: Normalised, candidates: CandidateScores) -> list[ScoredGroup]:
        groups = propose(candidates, self.spacing_mm, image.breast.searched_area_cm2, self._clusters)
        logits, settings = self._logits(image, candidates, groups), self.settings
        scores = as_score(logits.detection + settings.logit_offset(image.breast.stored_spacing_mm)).round(6).tolist()
        words = reliable_words(logits.morphology, self._clusters.morphologies, settings.word_thresholds)
        scored = []
        for members, score, word, malignancy in zip(groups, scores, words, logits.malignancy.tolist(), strict=True):
            kind: BenignType | None = "arterial" if word == VASCULAR and score < self.threshold else None
            scored.append(ScoredGroup(members, score, kind, malignancy if settings.judges_malignancy else None))
        return scored

    def _logits(self, image: Normalised, candidates: CandidateScores, groups: Sequence[np.ndarray]) -> ClusterLogits:
        side, cell_count = self._clusters.view_side, self._clusters.view_side // _EVIDENCE_CELL
        centres, features = describe_groups(image.breast, candidates, groups, self._clusters)
        signal = np.zeros((len(groups), side, side), np.float32)
        evidence = np.zeros((len(groups), _EVIDENCE_CHANNELS, cell_count, cell_count), np.float32)
        weights = candidate_weights(candidates, self._clusters)
        shown = [
            sigmoid(one)
            for one in (candidates.calcification, candidates.calcification + _FAINT_LOGIT, candidates.artery)
        ]
        for row, members in enumerate(groups):
            left, top = corner = centres[row] - side // 2
            part = image.signal[max(top, 0) : top + side, max(left, 0) : left + side]
            signal[row, max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
            own = np.zeros_like(weights)
            own[members] = weights[members]
            cells = np.floor((candidates.shapes.centres - corner + 0.5) / _EVIDENCE_CELL).astype(int)
            seen = ((cells >= 0) & (cells < cell_count)).all(axis=1)
            for channel, values in zip(evidence[row], (*shown, own), strict=True):
                np.add.at(channel, (cells[seen, 1], cells[seen, 0]), values[seen])
        logits = self._cluster_net(signal, evidence.clip(max=_MOST_EVIDENCE), features[:, :NEAR_FEATURES])
        return ClusterLogits.split(np.insert(logits, 2, -np.inf, axis=1), self._clusters)


def load(model: Model) -> RuleScoredDetector:
    clusters = inputs_of(model).clusters
    return ClusterNetDetector(model, clusters) if clusters else RuleScoredDetector(model)
