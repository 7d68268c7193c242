"""How many of the 18 votes a candidate needs: the paper's Figure 10, and the choice made from it."""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from calcspot.datasets.tables import csv_text
from calcspot.evaluation.intervals import MISSED
from calcspot.evaluation.match_table import MatchTable
from calcspot.methods.texture.listing import published_findings
from calcspot.methods.texture.settings import TextureInputs
from calcspot.methods.texture.training.samples import VotedImage
from calcspot.methods.texture.vote import VOTERS, score_of_votes, vote_scores
from calcspot.progress import Progress


class VotePoint(NamedTuple):
    """Sensitivities are NaN where the data has no cluster box."""

    votes: int
    false_clusters_per_image: float
    sensitivity: float
    kallergi_sensitivity: float


def measure_votes(voted: Sequence[VotedImage], inputs: TextureInputs, progress: Progress) -> list[VotePoint]:
    """What marking gives at each number of votes, from 1 to 18."""
    all_scores = [vote_scores(one.decisions) for one in voted]
    curve = []
    for votes in range(1, VOTERS + 1):
        threshold, pairs = score_of_votes(votes), []
        for one, scores in zip(voted, all_scores, strict=True):
            passing = scores >= threshold
            pairs.append(
                one.image.paired(published_findings(one.candidates[passing], scores[passing], threshold, inputs))
            )
        table = MatchTable.of(pairs)
        samples = (
            np.asarray(table.false_positives("location")[1].values),
            np.asarray(table.true_scores("location").values) > MISSED,
            np.asarray(table.true_scores("kallergi").values) > MISSED,
        )
        curve.append(VotePoint(votes, *(float(sample.mean()) if len(sample) else math.nan for sample in samples)))
        progress("Counting votes", votes, VOTERS)
    return curve


def choose_votes(curve: Sequence[VotePoint]) -> int:
    """The most sensitive number of votes that gives under one false cluster an image. Ties go to fewer votes."""
    allowed = [point for point in curve if point.false_clusters_per_image < 1]
    return max(allowed, key=lambda point: np.nan_to_num(point.sensitivity), default=curve[-1]).votes


def vote_documents(curve: Sequence[VotePoint]) -> dict[str, bytes | str]:
    chosen = choose_votes(curve)
    rows = [{name: round(value, 3) for name, value in point._asdict().items()} for point in curve]
    rows = [row | {"chosen": row["votes"] == chosen} for row in rows]
    return {"figure-10.csv": csv_text(list(rows[0]), rows), "figure-10.png": _plot(curve, chosen)}


def _plot(curve: Sequence[VotePoint], chosen: int) -> bytes:
    figure = Figure((7, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    _, false, located, covered = np.array(curve).T
    axes.plot(false, located, "o-", label="Location rule")
    axes.plot(false, covered, "s--", label="Kallergi's rule")
    axes.plot(false[chosen - 1], located[chosen - 1], "o", ms=14, mfc="none", mec="black", label=f"N = {chosen}")
    last_labelled = math.inf
    for point in curve:
        if point.false_clusters_per_image < 0.85 * last_labelled:  # crowded points share the first one's label
            place = last_labelled, _ = point.false_clusters_per_image, point.sensitivity
            axes.annotate(str(point.votes), place, (0, 9), textcoords="offset points", ha="center", fontsize=8)
    axes.axvline(1, color="grey", lw=0.8)
    axes.set_xscale("symlog", linthresh=1)
    ticks = [tick for tick in (0, 0.25, 0.5, 0.75, 1, 2, 5, 10, 20, 50, 100) if tick <= max(1, false.max())]
    axes.set_xticks(ticks, map(str, ticks))
    axes.set(xlabel="False positives per image", ylabel="Sensitivity", ylim=(-0.03, 1.1))
    axes.set_title("N of 18 votes, on held-out patients")
    axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
