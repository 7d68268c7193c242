"""Training the three stages in turn."""

from collections.abc import Sequence

import numpy as np

from calcspot.errors import InputError
from calcspot.imaging.frame import Frame
from calcspot.methods.interface import Fitted, Training
from calcspot.methods.network.architectures import ClusterStage, FirstPass, SecondLook
from calcspot.methods.network.calibration import HeldOut, calibrate
from calcspot.methods.network.clustering import Thresholds, Verdicts
from calcspot.methods.network.committee import MEMBERS, Teacher
from calcspot.methods.network.company import describe_company
from calcspot.methods.network.lessons import cluster_lesson, first_pass_lesson, second_look_lesson
from calcspot.methods.network.optimise import Schedule
from calcspot.methods.network.rounds import UNTOUCHED, Rounds, joined
from calcspot.methods.network.runtime import against_the_rest
from calcspot.storage.archive import Arrays

SECOND_LOOK_ROUNDS = 12
_NOTES = (
    "Also trained on simulated calcifications, arteries and artefacts, and on model-labelled specks in cluster boxes.",
    "A cluster's score is a ranking, not a probability of cancer. Masses and distortion are not assessed.",
)


def train(training: Training) -> Fitted:
    effort = _effort(training)
    patients = len({image.patient for image in training.images})
    if patients < 2 or not any(image.marking in ("normal", "complete") for image in training.images):
        raise InputError(
            "the network needs images of at least 2 patients, some with marking `normal` or `complete`, "
            "to learn what is not a calcification; add such images"
        )
    rounds, teacher = Rounds(training, min(MEMBERS, patients)), Teacher(training)
    first_pass = _teach_first_pass(rounds, teacher, effort)

    numbers = [UNTOUCHED, *range(10, 10 + max(2, round(SECOND_LOOK_ROUNDS * min(effort, 1))))]
    examples = rounds.gather("Scenes for the second look", numbers, first_pass, for_second_look=True)
    count = len(examples["kinds"])
    schedule = Schedule(3 * count * max(effort, 1), batch_size=128, rate=3e-3)
    looks = teacher.teach_committee("second_look", SecondLook, second_look_lesson(examples), examples, schedule)
    del examples["patches"]

    scenes = np.split(np.arange(count), np.searchsorted(examples["scenes"], range(1, len(examples["image"]))))
    points, settings, sizes = examples["points"], examples["settings"], examples["sizes"]
    company = np.concatenate([describe_company(points[at], looks[at], settings[at], sizes[at]) for at in scenes])
    lesson, schedule = cluster_lesson(examples, looks, company), Schedule(max(5 * count, 2e5), 512, rate=5e-3)
    logits = teacher.teach_committee(
        "cluster_stage", lambda: ClusterStage(company.shape[1]), lesson, examples, schedule
    )

    held_out = _held_out(training, examples, against_the_rest(logits), scenes[: rounds.scenes_a_round])
    thresholds = calibrate(held_out, Thresholds.of(training.start.description) if training.start else None)
    return Fitted(
        teacher.arrays,
        thresholds.settings(),
        thresholds.cluster,
        validation=[(image.labelled, image.findings(thresholds)) for image in held_out],
        notes=_NOTES,
        documents={"validation.csv": teacher.log_as_csv()},
    )


def _teach_first_pass(rounds: Rounds, teacher: Teacher, effort: float) -> np.ndarray:
    """Its graph, after two attempts: the second has the first one's false positives, mined over whole images."""
    start = rounds.training.start
    graph = start.arrays["first_pass.onnx"] if start else None
    parts: list[Arrays] = []
    for attempt, numbers in enumerate(([1, 2], [3, 4, 5]), 1):
        numbers = numbers[: max(1, round(len(numbers) * effort))]
        parts.append(rounds.gather(f"Scenes for the first pass, {attempt} of 2", numbers, graph, for_second_look=False))
        examples = joined(parts)
        schedule = Schedule(max(12 * len(examples["kinds"]), 5e4), batch_size=512, rate=3e-3)
        teacher.teach_one("first_pass", FirstPass, first_pass_lesson(examples), schedule, attempt)
        graph = teacher.arrays["first_pass.onnx"]
    return teacher.arrays["first_pass.onnx"]


def _held_out(training: Training, examples: Arrays, logits: np.ndarray, scenes: Sequence[np.ndarray]) -> list[HeldOut]:
    return [
        HeldOut(
            training.images[examples["image"][scene]],
            Verdicts(examples["centres"][at], logits[at], examples["sizes"][at], examples["stored_spacing_mm"][scene]),
            Frame.from_array(examples["frame"][scene]),
            tuple(examples["stored_size"][scene].tolist()),
        )
        for scene, at in enumerate(scenes)
    ]


def _effort(training: Training) -> float:
    if unknown := set(training.options) - {"effort"}:
        raise InputError(f"the network has no option '{min(unknown)}'; its one option is effort")
    text = training.options.get("effort", "1")
    try:
        if 0 < float(text) <= 100:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"effort is '{text}'; give a number above 0 and up to 100, where 1 is the usual")
