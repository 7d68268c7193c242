"""Candidates of the network method, with chosen logits."""

import numpy as np

from calcspot.methods.network.calcifications import CandidateScores
from calcspot.methods.network.outlines import Shapes

SQUARE = np.array([(100.0, 100), (120, 100), (110, 125), (130, 120)])


def candidates(centres=SQUARE, calcification=3.0, artery=-5.0, member=0.0, diameter_mm=0.3):
    ones = np.ones(len(centres))
    shapes = Shapes(centres, diameter_mm * ones, 9 * ones, ones)
    return CandidateScores(shapes, calcification * ones, artery * ones, member * ones)
