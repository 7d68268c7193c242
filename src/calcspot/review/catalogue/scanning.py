"""Filling the catalogue: first each file's header, then what its stored result says."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from calcspot.errors import InputError, NotAnImageError, UnsupportedImageError
from calcspot.mammogram import Header
from calcspot.progress import Progress
from calcspot.reading import check_header, read_header
from calcspot.review.catalogue.cases import Case, Catalogue, ListedImage
from calcspot.review.catalogue.mark_sources import MarkSource
from calcspot.review.catalogue.scan_cache import ScanCache
from calcspot.review.catalogue.studies import CaseStudies
from calcspot.sources.inputs import Input
from calcspot.storage.stamps import stamp_of
from calcspot.workflows.detect import with_columns

_BATCH = 256


@dataclass
class Scanner:
    """`root` is the reviewed path, and `spacing_mm` the spacing for files that state none."""

    catalogue: Catalogue
    studies: CaseStudies
    cache: ScanCache
    root: Path
    spacing_mm: float | None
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
            # Results without options are older, and lack parts of the header that tell studies apart.
            headers = {image: summary.header for image, summary in summaries.items() if summary and summary.options}
            skipped = self._read_headers([image for image in images if image not in headers])
            for image, header in headers.items():
                image.header = with_columns(header, image.source)
            for image, summary in summaries.items():
                if image in skipped:
                    continue
                case = self.catalogue.add(image)
                if summary is None or image.header.raw:  # a raw image may not count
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
        stamps = [f"{stamp_of(image.source.location)} {mm}" for image, mm in zip(images, spacings_mm, strict=True)]
        texts, skipped = self.cache.get(dict(zip(keys, stamps, strict=True))), set()
        for image, key, stamp, spacing_mm in zip(images, keys, stamps, spacings_mm, strict=True):
            if key not in texts:
                texts[key] = json.dumps(_header_facts(image, spacing_mm))
                self.cache.put(key, stamp, texts[key])
            facts = json.loads(texts[key])
            image.header = with_columns(Header.from_json(facts["header"]), image.source)
            image.refusal, image.unsupported = facts["refusal"], facts["unsupported"]
            if image.source.found and not facts["is_image"]:
                skipped.add(image)
        return skipped


def _header_facts(image: ListedImage, spacing_mm: float | None) -> dict[str, object]:
    header, refusal = Header(), None
    try:
        header = check_header(image.checked_path(), spacing_mm)
    except InputError as error:
        refusal = error
        with suppress(InputError):  # it may still tell its study
            header = read_header(image.checked_path())
    return {
        "header": vars(header),
        "refusal": refusal and image.cause(refusal),
        "unsupported": isinstance(refusal, UnsupportedImageError),
        "is_image": not isinstance(refusal, NotAnImageError),
    }
