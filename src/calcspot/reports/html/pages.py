"""The pages of the report."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePosixPath

from jinja2 import Environment, PackageLoader, StrictUndefined

from calcspot import __version__
from calcspot.errors import InputError
from calcspot.findings import NOTHING_MARKED, RESEARCH_NOTICE, Cluster
from calcspot.reading.files import opened
from calcspot.reports.cases import case_id, counted_once
from calcspot.reports.hanging import pairs
from calcspot.reports.html.views import View, view_of
from calcspot.reports.wording import counted, view_label
from calcspot.storage.atomic import write_atomically
from calcspot.storage.results import Result

MAX_VIEWS = 32


@dataclass(frozen=True)
class Summary:
    """A case in one line. A raw image and its presentation count once."""

    page: str
    title: str
    date: str | None
    views: list[str]
    analysed: int
    clusters: int
    score: float | None

    @classmethod
    def of(cls, case: Sequence[Result]) -> "Summary":
        first, results = case[0], counted_once(case)
        name = case_id(first)
        scores = [cluster.score for result in results if result.findings for cluster in result.findings.clusters]
        # Only a file with no header goes by its own name: where there is a header, that name could be the patient's.
        unnamed = f"Case {name[:8]}" if first.header.image_uid else PurePosixPath(first.image).name
        order = pairs([result.header for result in results])
        return cls(
            page=f"cases/{name}.html",
            title=first.header.patient_id or first.header.accession_number or unnamed,
            date=first.header.study_date,
            views=[view_label(results[position].header) for pair in order for position in pair],
            analysed=sum(result.findings is not None for result in results),
            clusters=len(scores),
            score=max(scores, default=None),
        )


def write_html(out: Path, case: Sequence[tuple[Result, Path]], *, names: bool = False) -> Path:
    """Write one case's page under `out`, and return its path.

    Args:
        out: The report's folder.
        case: The results of the case's images, refused ones too, each with its file.
        names: Show the patient's name, and the area beside the breast, where it may be burned in.
    """
    results = [result for result, _ in case]
    summary = Summary.of(results)
    kept = {result.image for result in counted_once(results)}
    case = sorted((image for image in case if image[0].image in kept), key=lambda image: -_best_score(image[0]))
    views = [
        view_of(result, path, blank=not names) if rank < MAX_VIEWS else View(result, "Not shown: the case is too large")
        for rank, (result, path) in enumerate(case)
    ]
    views.sort(key=lambda view: view.result.image)
    shown = [view for view in views if view.overview]
    hung = [[shown[position] for position in pair] for pair in pairs([view.result.header for view in shown])]
    patient_names = sorted({_patient_name(path) for _, path in case} - {""})
    _write(
        out / summary.page,
        "case.html",
        summary=summary,
        patient_names=patient_names if names else [],
        pairs=[sorted(pair, key=lambda view: not (view.overview and view.overview.wall_right)) for pair in hung],
        views=[*(view for pair in hung for view in pair), *(view for view in views if not view.overview)],
        clusters=sorted(_numbered_clusters(views), key=lambda numbered: -numbered[2].score),
        models=list(dict.fromkeys(result.model for result in results if result.model)),
        private=str if names else partial(_without, patient_names),
        file_name=str if names else lambda name: _without(patient_names, PurePosixPath(name).name),
    )
    return out / summary.page


def write_index(out: Path, cases: Iterable[Sequence[Result]]) -> Path:
    """Write `index.html`: best score first, then the cases that were not wholly analysed, then the rest."""

    def rank(case: Summary) -> tuple:
        return case.score is None, -(case.score or 0), case.analysed == len(case.views), case.title

    _write(out / "index.html", "index.html", cases=sorted(map(Summary.of, cases), key=rank))
    return out / "index.html"


def _numbered_clusters(views: Sequence[View]) -> Iterator[tuple[View, int, Cluster]]:
    for view in views:
        for number, cluster in enumerate(view.result.findings.clusters if view.result.findings else (), 1):
            yield view, number, cluster


def _best_score(result: Result) -> float:
    return max((cluster.score for cluster in result.findings.clusters), default=-1e9) if result.findings else -2e9


def _patient_name(path: Path) -> str:
    with suppress(InputError), opened(path) as kind:
        if kind == "DICOM":
            from calcspot.reading.dicom import read_attributes
            from calcspot.reading.dicom_header import text

            return text(read_attributes(path), "PatientName").replace("^", " ").replace("=", " = ").strip()
    return ""


def _without(patient_names: Sequence[str], words: str) -> str:
    """Files are often named after the patient. A short part of a name is struck out only where it stands alone."""
    parts = sorted(re.findall(r"[^\W\d_]{2,}", " ".join(patient_names)), key=len, reverse=True)
    patterns = [part if len(part) > 3 else rf"(?<![^\W\d_]){part}(?![^\W\d_])" for part in parts]
    return re.sub("|".join(patterns), "…", words, flags=re.IGNORECASE) if parts else words


def _write(path: Path, template: str, **values: object) -> None:
    write_atomically(path, _templates().get_template(template).render(values))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.globals |= {"version": __version__, "notice": RESEARCH_NOTICE, "nothing_marked": NOTHING_MARKED}
    environment.filters |= {
        "label": lambda view: view_label(view.result.header),
        "counted": counted,
    }
    return environment
