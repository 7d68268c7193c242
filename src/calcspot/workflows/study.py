"""The images of one exam, in memory, to its lesions."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import zip_longest
from os import PathLike
from typing import TYPE_CHECKING

from calcspot.errors import InputError, UnsupportedImageError
from calcspot.findings import NOTHING_MARKED, Findings
from calcspot.lesions import describe, diagram_svg
from calcspot.mammogram import Header, ImageKind, Mammogram, checked_image_kind
from calcspot.methods import ModelSource, detect, load_model, marking_threshold
from calcspot.reading import read, read_header
from calcspot.storage.model_file import Model
from calcspot.studies.study import Study, is_identified, study_id
from calcspot.studies.view import parse_view, with_given
from calcspot.wording import counted
from calcspot.workflows.detect import analysed_result, refused_result

if TYPE_CHECKING:
    from pandas import DataFrame

Source = Mammogram | str | PathLike[str]


class AnalysedStudy(Study):
    """What `detect_study` gives.

    Attributes:
        lesions: Most suspicious first.
        findings: Those of each image.
        warnings: Reasons to trust the findings less.
        gaps: Sentences on what was not examined, such as a breast with no image.
        prior: The earlier exam, if one was given.
    """

    @property
    def is_exam(self) -> bool:
        return True  # the caller says so

    @property
    def findings(self) -> list[Findings | None]:
        """Those of each image, in the order given. A file that was set aside has None."""
        return [result.findings for result in self.results]

    def to_frame(self) -> "DataFrame":
        """A row for each lesion, most suspicious first. What its views cannot tell is missing."""
        from calcspot.lesions.table import lesion_frame

        return lesion_frame(self.lesions)

    def __repr__(self) -> str:
        counts = f"{counted(len(self.lesions), 'lesion')} in {counted(len(self.analysed), 'image')}"
        return f"AnalysedStudy({counts}{''.join(f'; {note}' for note in self._notes())})"

    def _repr_html_(self) -> str:
        sides = [side for side in "RL" if any(lesion.laterality == side for lesion in self.lesions)]
        items = "".join(f"<li>{escape(describe(lesion))} Score {lesion.score:.2f}.</li>" for lesion in self.lesions)
        return (
            "".join(diagram_svg(self.lesions, side) for side in sides)
            + (f"<ol>{items}</ol>" if items else f"<p>{NOTHING_MARKED}.</p>")
            + "".join(f"<p><strong>{escape(note)}</strong></p>" for note in self._notes())
        )

    def _notes(self) -> list[str]:
        notes = [*self.gaps, *self.warnings, *{lesion.place_note: None for lesion in self.lesions if lesion.place_note}]
        if unplaced := sum(not (view.header.laterality and view.header.view) for view in self.analysed):
            notes.append(f"{counted(unplaced, 'image')} of unknown side or view could not be joined: give `views`.")
        return notes


def detect_study(
    images: Iterable[Source],
    *,
    views: Sequence[str] | None = None,
    prior: Iterable[Source] | None = None,
    prior_views: Sequence[str] | None = None,
    image_kind: ImageKind | None = None,
    method: str | None = None,
    model: ModelSource | None = None,
    threshold: float | None = None,
    false_marks: float | None = None,
) -> AnalysedStudy:
    """Find the lesions in one woman's exam, by joining the clusters of each breast's views.

    A copy of an image counts once, as does a synthetic view with its true 2-D one. Tomosynthesis is set aside.

    Args:
        images: Mammograms, or anything that `read` opens without being told a spacing.
        views: The side and view of each image, such as "L CC", where their headers do not say.
        prior: The images of her last exam. Each lesion then has a `change`.
        prior_views: As `views`, for those. By default, as many images with no headers are taken to be in one order.
        image_kind: "digital", "synthetic" or "film", for images that do not say.
        method: As for `detect`, and so are `model`, `threshold` and `false_marks`.

    Returns:
        The study. A lesion's sightings name their images by position: "0", "1" and so on, and the earlier
        ones are "prior 0", "prior 1" and so on.

    Raises:
        InputError: An image cannot be analysed, or the headers say that the images are of more than one exam.

    Example:
        >>> study = calcspot.detect_study(["demo/images/phantom-1/L-CC.dcm", "demo/images/phantom-1/L-MLO.dcm"])
        >>> study.lesions[0].views, study.lesions[0].clock
        (('CC', 'MLO'), 3)
    """
    loaded, image_kind = load_model(model, method=method), checked_image_kind(image_kind)
    marking_threshold(loaded, threshold=threshold, false_marks=false_marks)
    analyser = _Analyser(loaded, image_kind, threshold, false_marks)
    study = analyser.exam(_labelled(images, views, "images"), "images")
    if prior is None or not (earlier_images := _labelled(prior, prior_views, "prior")):
        return study
    in_order = views if prior_views is None and views and len(views) == len(earlier_images) else ()
    earlier = analyser.exam(earlier_images, "prior", usual_views=in_order)
    _check_prior(earlier.header, study.header)

    from calcspot.priors import compare_studies

    return compare_studies(study, earlier, lambda result: analyser.images[result.image])


@dataclass(frozen=True)
class _Analyser:
    """It keeps the `images` that it has analysed, by name."""

    model: Model
    image_kind: ImageKind | None
    threshold: float | None
    false_marks: float | None
    images: dict[str, Mammogram] = field(default_factory=dict)

    def exam(
        self, sources: Sequence[tuple[Source, str | None]], argument: str, usual_views: Sequence[str] = ()
    ) -> AnalysedStudy:
        """`usual_views` are for images that have no label, and whose headers do not say."""
        results = []
        for position, (source, label) in enumerate(sources):
            name = str(position) if argument == "images" else f"{argument} {position}"
            try:
                image = self.images[name] = _opened(source)
                if usual_views and not (image.header.laterality and image.header.view):
                    label = usual_views[position]
                image.header = _with_label(image.header, label, self.image_kind)
                findings = detect(image, model=self.model, threshold=self.threshold, false_marks=self.false_marks)
                results.append(analysed_result(name, image, findings, self.model))
            except UnsupportedImageError as error:
                header = source.header if isinstance(source, Mammogram) else read_header(source)
                results.append(refused_result(name, error, with_given(header, view=label), self.model))
            except InputError as error:
                raise InputError(f"{argument}[{position}]: {error}", code=error.code) from None
        if all(result.unsupported for result in results):
            raise InputError(f"`{argument}` holds no ordinary mammogram; give the 2-D views of one exam")
        ids = {study_id(result.image, result.header) for result in results if is_identified(result.header)}
        if (exams := max(len(ids), len({result.header.study_date for result in results} - {None}))) > 1:
            raise InputError(f"`{argument}` are of {exams} exams or patients; give one exam's, or use detect_archive")
        return AnalysedStudy.of(results)


def _labelled(images: Iterable[Source], views: Sequence[str] | None, argument: str) -> list[tuple[Source, str | None]]:
    if isinstance(images, str | PathLike) or not isinstance(images, Iterable):
        raise InputError(f"`{argument}` must be a list of one exam's images; for a folder, use detect_archive")
    sources = list(images)
    if views is not None and len(views) != len(sources):
        raise InputError(f"{counted(len(views), 'view')} given for {counted(len(sources), 'image')}; give one for each")
    return list(zip_longest(sources, views or ()))


def _check_prior(earlier: Header, present: Header) -> None:
    """Only the dates are checked. Anonymisers give each exam its own id, and the tissue tells another woman's."""
    if earlier.study_date and present.study_date and earlier.study_date > present.study_date:
        raise InputError(f"`prior` is of {earlier.study_date}, after the exam of {present.study_date}; swap the two")


def _opened(source: Source) -> Mammogram:
    """An image whose header may be changed without changing the caller's."""
    return copy.copy(source) if isinstance(source, Mammogram) else read(source)


def _with_label(header: Header, label: str | None, image_kind: ImageKind | None) -> Header:
    if label is not None and not all(parse_view(str(label))[:2]):
        raise InputError(f"its view is {label!r}; give a side and a view, such as 'L CC' or 'R MLO'")
    return with_given(header, view=label, image_kind=image_kind)
