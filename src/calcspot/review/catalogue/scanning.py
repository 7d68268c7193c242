"""Filling the catalogue: first each file's header, then what its stored result says."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from calcspot import __version__
from calcspot.errors import InputError, NotAnImageError, UnsupportedImageError, without_place
from calcspot.mammogram import Header, ImageKind
from calcspot.progress import Progress
from calcspot.reading import check_header, read_header
from calcspot.review.catalogue.cases import Case, Catalogue, ListedImage
from calcspot.review.catalogue.mark_sources import MarkSource
from calcspot.review.catalogue.scan_cache import ScanCache
from calcspot.review.catalogue.studies import CaseStudies
from calcspot.sources.inputs import Input
from calcspot.storage.results import ResultSummary
from calcspot.workflows.detect import with_columns

_BATCH = 256


@dataclass
class Scanner:
    """`root` is the reviewed path, and `spacing_mm` and `image_kind` are for files that state none."""

    catalogue: Catalogue
    studies: CaseStudies
    cache: ScanCache
    root: Path | None
    spacing_mm: float | None
    image_kind: ImageKind | None
    progress: Progress

    def list_cases(self, inputs: Sequence[Input]) -> list[Case]:
        """Add the images among `inputs`, and give the cases whose scores the results' index does not settle.

        Images appear in batches, so a case in a small folder never shows in part.
        """
        unsettled: dict[Case, None] = {}
        for start in range(0, len(inputs), _BATCH):
            self.progress("Listing", start, len(inputs))
            images = [ListedImage(source, self.root) for source in inputs[start : start + _BATCH]]
            summaries = self.studies.indexed(images, clusters=False)
            headers = {image: one.header for image, one in summaries.items() if one and _has_whole_header(one)}
            skipped = self._read_headers([image for image in images if image not in headers])
            for image, header in headers.items():
                image.header = with_columns(header, image.source, self.image_kind)
            for image, summary in summaries.items():
                if image in skipped:
                    continue
                case = self.catalogue.add(image)
                if summary is None or image.header.raw or image.header.image_kind == "synthetic":  # it may not count
                    unsettled[case] = None
                elif (score := summary.counts.best_score) is not None:
                    case.score = score if case.score is None else max(score, case.score)
        self.cache.save()
        return list(unsettled)

    def read_results(self, cases: Sequence[Case], source: MarkSource) -> list[ListedImage]:
        """Make the stored results of these cases known, and give the images that are yet to be analysed."""
        waiting = []
        for done, case in enumerate(cases):
            self.progress("Checking results", done, len(cases))
            shown = [image for image in case.images if not image.refusal]
            if source.runs and not any(source.store.has(image.source.name) for image in shown):
                waiting += shown
                continue
            results = self.studies.known(case).results
            unknown = [image for image, one in zip(case.images, results, strict=True) if one.status == "pending"]
            for image in unknown:
                try:
                    if result := source.result(image):
                        self.studies.note(image, result)
                    else:
                        waiting.append(image)
                except InputError as error:
                    image.refuse(error)
            if unknown:
                self.studies.known(case)
        self.cache.save()
        return waiting

    def _read_headers(self, images: Sequence[ListedImage]) -> set[ListedImage]:
        """Give each its header, or its refusal. Those that are to be skipped, as no images at all, are returned."""
        keys = [f"header {image.name}" for image in images]
        spacings_mm = [image.source.spacing_mm or self.spacing_mm for image in images]
        stamps = [f"{image.source.stamp()} {mm}" for image, mm in zip(images, spacings_mm, strict=True)]
        texts, skipped = self.cache.get(dict(zip(keys, stamps, strict=True))), set()
        for image, key, stamp, spacing_mm in zip(images, keys, stamps, spacings_mm, strict=True):
            if key not in texts:
                texts[key] = json.dumps(_header_facts(image, spacing_mm))
                self.cache.put(key, stamp, texts[key])
            facts = json.loads(texts[key])
            image.header = with_columns(Header.from_json(facts["header"]), image.source, self.image_kind)
            image.refusal, image.unsupported = facts["refusal"], facts["unsupported"]
            if image.source.found and not facts["is_image"]:
                skipped.add(image)
        return skipped


def _has_whole_header(summary: ResultSummary) -> bool:
    """An earlier release's results lack parts of the header that tell studies, women and views apart."""
    return summary.options is not None and summary.options.release == __version__


def _header_facts(image: ListedImage, spacing_mm: float | None) -> dict[str, object]:
    header, refusal, path = Header(), None, None
    try:
        image.check_place()
        with image.source.on_disk() as path:
            try:
                header = check_header(path, spacing_mm)
            except InputError:
                with suppress(InputError):  # it may still tell its study
                    header = read_header(path)
                raise
    except InputError as error:
        refusal = error
    return {
        "header": vars(header),
        "refusal": refusal and without_place(image.cause(refusal), path),
        "unsupported": isinstance(refusal, UnsupportedImageError),
        "is_image": not isinstance(refusal, NotAnImageError),
    }
