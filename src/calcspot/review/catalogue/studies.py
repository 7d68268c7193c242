"""Each case as the study that the tables report, from the results that are known so far."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from calcspot.errors import InputError
from calcspot.review.catalogue.cases import Case, Catalogue, ListedImage
from calcspot.review.catalogue.mark_sources import MarkSource
from calcspot.review.catalogue.scan_cache import ScanCache
from calcspot.review.catalogue.thresholds import Thresholds
from calcspot.storage.results import Result, ResultSummary
from calcspot.studies.study import Study


class CaseStudies:
    """The summaries of the worklist's detector stay on the disk, so memory does not grow with their clusters."""

    def __init__(self, catalogue: Catalogue, source: MarkSource, cache: ScanCache) -> None:
        self._catalogue, self._source, self._cache = catalogue, source, cache
        self._failed: dict[ListedImage, ResultSummary] = {}

    def indexed(self, images: Sequence[ListedImage], *, clusters: bool) -> dict[ListedImage, ResultSummary | None]:
        """The summary of each analysed image that the results folder's index has. Without `clusters` it is quicker."""
        summaries = self._source.store.indexed_summaries([image.source for image in images], clusters=clusters)
        analysed = (summary if summary and summary.status == "analysed" else None for summary in summaries)
        return dict(zip(images, analysed, strict=True))

    def _known_summaries(self, images: Sequence[ListedImage]) -> list[ResultSummary | None]:
        """Each image's summary, if no image or result file need be opened for it."""
        known = {image: one or self._failed.get(image) for image, one in self.indexed(images, clusters=True).items()}
        unknown = {f"summary {image.name}": image for image in images if known[image] is None}
        if unknown:
            texts = self._cache.get({key: self._source.stamp(image) for key, image in unknown.items()})
            known |= {unknown[key]: ResultSummary.from_json(text) for key, text in texts.items()}
        return list(known.values())

    def note(self, image: ListedImage, result: Result) -> None:
        """Make a result's summary known."""
        if result.status == "failed":  # as by a crash, which is tried again at the next start
            self._failed[image] = ResultSummary.of(result)
        else:
            self._failed.pop(image, None)
            self._cache.put(f"summary {image.name}", self._source.stamp(image), ResultSummary.of(result).to_json())

    def known(self, case: Case) -> Study:
        """The study as far as its results are known. It keeps the case's score up to date."""
        study = self.of(case, self._known_summaries(list(case.images)))
        case.score = study.counts.best_score
        return study

    def unanalysed(self, case: Case) -> Study:
        """The study as its headers show it, which tells nothing that a detector found."""
        return self.of(case, [None] * len(case.images))

    def whole(self, case: Case, source: MarkSource, thresholds: Thresholds) -> Study:
        """The study with any detector's whole results, at the slider's setting."""
        results = ((image, _stored_result(image, source)) for image in case.images)
        return self.of(case, [result and thresholds.apply(as_listed(image, result)) for image, result in results])

    def of(self, case: Case, results: Iterable[Result | None]) -> Study:
        """The study with these results, one for each of the case's images, or None where there is none."""
        listed = [
            as_listed(image, result) if result and not image.refusal else image.unanalysed()
            for image, result in zip(case.images, results, strict=False)  # the case may be growing
        ]
        return self._catalogue.unread.add_to(Study.of(listed))


def as_listed(image: ListedImage, result: Result) -> Result:
    """The result under the image's name and header, which another detector's need not hold."""
    header = image.header
    if not header.image_kind and result.header.image_kind:  # it was given to `detect`
        header = replace(header, image_kind=result.header.image_kind)
    return replace(result, image=image.source.name, header=header)


def _stored_result(image: ListedImage, source: MarkSource) -> Result | None:
    try:
        return None if image.refusal else source.result(image)
    except InputError as error:
        image.refuse(error)
        return None
