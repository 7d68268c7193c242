"""The three stages, run one after another."""

import cv2
import numpy as np

from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.methods.network.candidates import LOOK_SIDE, Surroundings, find_peaks, shortlist
from calcspot.methods.network.clustering import Thresholds, Verdicts, as_score, assemble
from calcspot.methods.network.company import describe_company
from calcspot.methods.network.normalise import SPACING_MM, Normalised, normalise
from calcspot.methods.network.outlines import outline_all
from calcspot.methods.network.runtime import Stage, against_the_rest
from calcspot.storage.model_file import Model


class NetworkDetector:
    spacing_mm = SPACING_MM

    def __init__(self, model: Model) -> None:
        self.first_pass = Stage(model.arrays["first_pass.onnx"], batch_size=1024)
        self.second_look = Stage(model.arrays["second_look.onnx"], batch_size=16)
        self.cluster_stage = Stage(model.arrays["cluster_stage.onnx"], batch_size=1024)
        self.thresholds = Thresholds.of(model.description)

    def detect(self, breast: Breast) -> Findings:
        return assemble(self._judge(normalise(breast)), self.thresholds)

    def _judge(self, image: Normalised) -> Verdicts:
        surroundings = Surroundings(image)
        points, _ = find_peaks(image)
        points = points[shortlist(surroundings.glance(self.first_pass, points))]
        shapes = outline_all(image, points)
        points = points[shapes.peaks]
        settings = surroundings.settings(points)
        looks = self.second_look(surroundings.patches(points, LOOK_SIDE), settings)
        logits = against_the_rest(self.cluster_stage(describe_company(points, looks, settings, shapes.sizes)))
        return Verdicts(shapes.centres, logits, shapes.sizes, image.breast.stored_spacing_mm, shapes.outlines)

    def filtered_images(self, breast: Breast) -> dict[str, np.ndarray]:
        image = normalise(breast)
        verdicts = self._judge(image)
        images = {"detail over noise": image.signal}
        for name, logits in zip(("calcification", "artery", "cluster"), verdicts.logits.T, strict=True):
            canvas = np.zeros_like(breast.pixels)
            for index in np.argsort(logits):
                centre = np.rint(verdicts.centres[index]).astype(int).tolist()
                cv2.circle(canvas, centre, 3, (float(as_score(logits[index])),), cv2.FILLED)
            images[f"{name} score"] = canvas
        return images


def load(model: Model) -> NetworkDetector:
    return NetworkDetector(model)
