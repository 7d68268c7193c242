"""The pages of the report. Without `names` they hold no file name at all: striking a name out of one is never safe."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import Self, get_args

from jinja2 import Environment, PackageLoader, StrictUndefined

from calcspot import __version__
from calcspot.errors import InputError
from calcspot.findings import NOTHING_MARKED, RESEARCH_NOTICE
from calcspot.lesions import Change, change_phrase, describe, diagram_svg
from calcspot.mammogram import Mammogram
from calcspot.priors import reopen
from calcspot.reading.files import opened
from calcspot.reports.hanging import pairs
from calcspot.reports.html.views import ShownImage, shown_image
from calcspot.reports.malignancy import malignancy_meanings
from calcspot.reports.wording import view_label
from calcspot.storage.atomic import write_atomically
from calcspot.storage.model_file import Model
from calcspot.storage.results import Result
from calcspot.studies.study import Study
from calcspot.wording import counted

MAX_VIEWS = 32
MAX_LESIONS = 60


@dataclass(frozen=True, slots=True)
class _Headline:
    """A study in one line."""

    page: str
    title: str
    date: str | None
    views: list[str]
    whole: bool
    gaps: list[str]
    warnings: list[str]
    lesions: int
    changes: dict[str, int]
    clusters: int
    score: float | None

    @classmethod
    def of(cls, study: Study, page: str, names: bool) -> Self:
        header, first = study.header, study.results[0]
        unnamed = PurePosixPath(first.image).name if names and not header.study_uid else f"Case {study.case_id[:8]}"
        changes = Counter(lesion.change for lesion in study.lesions)
        order = pairs([view.header for view in study.views])
        return cls(
            page=page,
            title=header.patient_id or header.accession_number or unnamed,
            date=header.study_date,
            views=[view_label(study.views[position].header) for pair in order for position in pair],
            whole=study.status == "analysed",
            gaps=study.gaps,
            warnings=study.warnings,
            lesions=len(study.lesions),
            changes={change: changes[change] for change in get_args(Change) if change in changes},
            clusters=study.counts.clusters,
            score=max((lesion.score for lesion in study.lesions), default=None),
        )


def write_html(out: Path, study: Study, paths: Mapping[str, Path], model: Model, *, names: bool = False) -> Path:
    """Write a study's `case_page` in the report's folder, linked to the index there, and return its path."""
    path = out / "cases" / f"{study.case_id}.html"
    write_atomically(path, case_page(study, paths, model, names=names, index="../index.html"))
    return path


def case_page(
    study: Study, paths: Mapping[str, Path], model: Model, *, names: bool = False, index: str | None = None
) -> str:
    """One study's page, with its pictures inside it.

    Args:
        study: Its whole results, refused ones too.
        paths: Each image's file, by the image's name, and those of the earlier images that it was compared with.
        model: The model that made the results, for what its malignancy score has been measured on.
        names: Show the patient's name, file names, and the area beside the breast, where a name may be burned in.
        index: The address of the list of cases, if there is one.
    """
    pictured = {view.image for view in sorted(study.analysed, key=_rank)[:MAX_VIEWS]}

    @lru_cache(maxsize=1)
    def open_prior(name: str) -> Mammogram:
        earlier = {result.image: result for result in (study.prior.results if study.prior else ())}
        if name not in earlier or name not in paths:
            raise InputError(f"{name}: the earlier image is not at hand")
        return reopen(earlier[name], paths[name])

    images = [
        shown_image(
            result,
            paths[result.image] if result.image in pictured else None,
            study.lesions,
            position,
            names,
            open_prior,
        )
        for position, result in enumerate((*study.views, *study.set_aside), 1)
    ]
    hung = _hung([image for image in images if image.overview])
    return (
        _templates()
        .get_template("case.html")
        .render(
            headline=_Headline.of(study, "", names),
            index=index,
            study=study,
            patient_names=sorted(
                {_patient_name(path) for path in (paths[result.image] for result in study.results)} - {""}
            )
            if names
            else [],
            pairs=hung,
            images=[*(image for pair in hung for image in pair), *(image for image in images if not image.overview)],
            image_named={image.result.image: image for image in images},
            models=list(dict.fromkeys(result.model for result in study.results if result.model)),
            malignancy_meanings=malignancy_meanings(study, model),
            max_lesions=MAX_LESIONS,
            names=names,
        )
    )


def write_index(out: Path, pages: Iterable[tuple[Study, str]], *, names: bool = False) -> Path:
    """Write `index.html`, from each study and its page's path under `out`.

    The best score comes first, then the studies that were not wholly analysed or have a warning, then the rest.
    """

    def rank(case: _Headline) -> tuple:
        return case.score is None, -(case.score or 0), case.whole, not case.warnings, case.title

    cases = sorted((_Headline.of(study, page, names) for study, page in pages), key=rank)
    write_atomically(out / "index.html", _templates().get_template("index.html").render(cases=cases))
    return out / "index.html"


def _rank(result: Result) -> tuple[bool, float]:
    return not result.counts.clusters, -(result.counts.best_score or 0)


def _hung(images: Sequence[ShownImage]) -> list[list[ShownImage]]:
    """The pairs that hang together, chest walls meeting."""
    hung = ([images[position] for position in pair] for pair in pairs([image.result.header for image in images]))
    return [sorted(pair, key=lambda image: not (image.overview and image.overview.wall_right)) for pair in hung]


def _patient_name(path: Path) -> str:
    with suppress(InputError), opened(path) as kind:
        if kind == "DICOM":
            from calcspot.reading.dicom import read_attributes
            from calcspot.reading.dicom_values import text

            return text(read_attributes(path), "PatientName").replace("^", " ").replace("=", " = ").strip()
    return ""


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.globals |= {"version": __version__, "notice": RESEARCH_NOTICE, "nothing_marked": NOTHING_MARKED}
    environment.globals |= {"change_phrase": change_phrase}
    environment.globals |= {"describe": describe, "diagram_svg": diagram_svg, "view_label": view_label}
    environment.filters |= {"counted": counted}
    return environment
