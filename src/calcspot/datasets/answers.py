"""A table of diagnoses, as `calcspot diagnose --out` writes it."""

from dataclasses import dataclass
from pathlib import Path

from calcspot.datasets.folder import image_name
from calcspot.datasets.tables import read_table

_FINDINGS = {word: word for word in ("normal", "abnormal", "undetermined")}
_PATHOLOGIES = {word: word for word in ("benign", "malignant", "undetermined")}


@dataclass(frozen=True)
class AnswerRow:
    """What a diagnosis said of one crop. The words are in lower case, and empty where there was no answer."""

    finding: str
    pathology: str
    pathology_score: float | None


def read_answers(path: Path) -> dict[str, AnswerRow]:
    """Each row, by the name that its image has in a dataset."""
    answers: dict[str, AnswerRow] = {}
    for row in read_table(path, ("image", "pathology_score")):
        finding, pathology = row.choice("finding", _FINDINGS) or "", row.choice("pathology", _PATHOLOGIES) or ""
        answer = AnswerRow(finding, pathology, row.optional_number("pathology_score"))
        if answers.setdefault(image_name(row), answer) != answer:
            raise row.error(f"image '{row.text('image')}' has another answer in an earlier row; give each crop once")
    return answers
