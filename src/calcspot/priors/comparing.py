"""A study beside the same woman's earlier one, view by view."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from calcspot.errors import InputError
from calcspot.lesions import Comparison
from calcspot.lesions.change import NO_SUCH_VIEW, UNKNOWN_VIEW, UNREADABLE, not_compared
from calcspot.mammogram import Mammogram, content_hash
from calcspot.priors.place import compare_cluster
from calcspot.priors.registration import register
from calcspot.reading import read
from calcspot.storage.results import Result
from calcspot.studies.study import Study
from calcspot.studies.view import is_same_view

# A large breast takes several images of one view, and a blurred view is taken again. Any may show the cluster.
_MOST_REPEATS = 4
_MOST_TELLING_FIRST = "seen before", "increased", "new", "not comparable"

AnyStudy = TypeVar("AnyStudy", bound=Study)


def compare_studies(study: AnyStudy, prior: Study, open_image: Callable[[Result], Mammogram]) -> AnyStudy:
    """The study, with its `prior` and a comparison for each marked cluster, so that its lesions have a `change`.

    Args:
        study: Of whole results, not summaries.
        prior: The earlier exam, likewise.
        open_image: Gives a result's image. It is called only for views that have a marked cluster now. If it raises
            InputError, their clusters are `not comparable`.
    """
    comparisons = (each for view in study.analysed for each in _compare_view(view, study, prior, open_image))
    return replace(study, prior=prior, comparisons=tuple(comparisons))


def earlier_views(view: Result, study: Study, prior: Study) -> list[Result]:
    """The images of the prior that a view is compared with. Two lone images need not say what they show."""
    if len(study.views) == len(prior.views) == 1:
        one, other = view.header, prior.views[0].header
        stated = (one.laterality, other.laterality), (one.view, other.view)
        if not all(map(all, stated)):
            return [] if any(all(pair) and pair[0] != pair[1] for pair in stated) else [*prior.analysed]
    return [each for each in prior.analysed if is_same_view(view.header, each.header)][:_MOST_REPEATS]


def reopen(result: Result, path: Path) -> Mammogram:
    """The image as it was analysed. Raises InputError if the file no longer holds those pixels."""
    image = read(path, force_spacing_mm=result.spacing_mm)
    same_size = (image.width, image.height) == (result.width, result.height)
    if not same_size or result.content_hash not in (None, content_hash(image)):
        raise ImageChangedError(f"{path}: the file has changed since it was analysed; run detect on it again")
    image.header = result.header
    return image


class ImageChangedError(InputError):
    """A result's file holds other pixels now."""


def _compare_view(
    view: Result, study: Study, prior: Study, open_image: Callable[[Result], Mammogram]
) -> list[Comparison]:
    def unanswered(reason: str) -> list[Comparison]:
        return not_compared(view.image, view.findings, prior.header.study_date, reason)

    earlier = [(each, each.findings) for each in earlier_views(view, study, prior) if each.findings]
    blanks = unanswered(NO_SUCH_VIEW if is_same_view(view.header, view.header) else UNKNOWN_VIEW)
    if not (view.findings and blanks and earlier):
        return blanks
    try:
        image = open_image(view)
        registered = [(register(image, open_image(each)), each.image, findings) for each, findings in earlier]
    except InputError:
        return unanswered(UNREADABLE)
    registered.sort(key=lambda each: -each[0].likeness)
    return [
        min(
            (
                compare_cluster(replace(blank, prior_image=name), view.findings, findings, registration)
                for registration, name, findings in registered
            ),
            key=lambda each: _MOST_TELLING_FIRST.index(each.change),
        )
        for blank in blanks
    ]
