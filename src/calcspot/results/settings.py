"""How images are analysed and marked, and the one rule for whether a stored result is what that would give."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

from calcspot import __version__
from calcspot.errors import InputError, RefusalCode
from calcspot.mammogram import IMAGE_KINDS, ImageKind, check_spacing_options
from calcspot.methods import marking_threshold
from calcspot.sources.inputs import Input
from calcspot.storage.index import CacheRecord
from calcspot.storage.model_file import Model
from calcspot.storage.results import AnalysisOptions, Result

HEADER_COLUMNS = ("patient", "laterality", "view", "study_date", "accession_number")
"""The columns of a dataset that stand in for a file's header."""


@dataclass(frozen=True)
class Settings:
    """The arguments are those of `workflows.detect.analyse`."""

    model: Model
    spacing_mm: float | None = None
    force_spacing_mm: float | None = None
    threshold: float | None = None
    false_marks: float | None = None
    image_kind: ImageKind | None = None

    def check(self) -> None:
        """Raise InputError for a wrong call, before any file is read."""
        if self.spacing_mm is not None and self.force_spacing_mm is not None:
            raise InputError("--spacing and --force-spacing exclude each other; give one of them")
        if self.image_kind not in (None, *IMAGE_KINDS):
            raise InputError(f"unknown kind of image {self.image_kind!r}; choose one of {', '.join(IMAGE_KINDS)}")
        check_spacing_options(self.spacing_mm, self.force_spacing_mm)
        marking_threshold(self.model, threshold=self.threshold, false_marks=self.false_marks)

    def options_for(self, source: Input) -> AnalysisOptions:
        row = source.row
        return AnalysisOptions(
            __version__,
            self.spacing_mm,
            self.force_spacing_mm or source.spacing_mm,
            (*(row.get(column, "") for column in HEADER_COLUMNS), *filter(None, [row.get("exam_key")])) if row else (),
            self.threshold,
            self.false_marks,
            source.image_kind or self.image_kind,
            source.crop,
        )

    def apply_threshold(self, result: Result) -> Result:
        """The result that this threshold would have given."""
        if result.findings is None or result.options is None:
            return result
        threshold = marking_threshold(
            self.model, threshold=self.threshold, false_marks=self.false_marks, kind=result.header.image_kind
        )
        options = replace(result.options, threshold=self.threshold, false_marks=self.false_marks)
        return replace(result, findings=result.findings.at_threshold(threshold), options=options)


class Staleness(Enum):
    """Why a stored result does not hold. Each value is a message."""

    MISSING = "the results folder has nothing for this image"
    FILE_CHANGED = "the file has changed since its result was made; run detect again"
    FAILED = "its analysis failed last time"
    OTHER_SETTINGS = "its result was made with another model, release, spacing, kind of image or dataset row"
    OTHER_THRESHOLD = "its result was made with another threshold"


def is_unchanged(source: Input, sha256: str | None, record: CacheRecord | None) -> bool:
    """Whether a file still has this hash. Its record in the index spares reading it, unless it was moved or touched."""
    if record and not record.input_stamp:  # it changed while it was read
        return False
    same_stamp = record is not None and (record.location, record.input_stamp) == (source.location, source.stamp())
    return same_stamp or source.has_hash(sha256)


def staleness(
    result: Result, source: Input, settings: Settings | None, unchanged: Callable[[], bool]
) -> Staleness | None:
    """Why `result` is not what analysing `source` would give now, or None if it is.

    Args:
        result: A stored result, or its summary.
        source: Its image.
        settings: How it would be analysed. None accepts whatever was made from these bytes.
        unchanged: Whether the file is the one that the result was made from. It is asked last, as it may read the file.
    """
    if settings is None:
        return Staleness.FILE_CHANGED if result.input_sha256 and not unchanged() else None
    if result.status == "failed" or not result.input_sha256:
        return Staleness.FAILED
    made, wanted = result.options, settings.options_for(source)
    if made is None or result.model is None or result.model.sha256 != settings.model.sha256:
        return Staleness.OTHER_SETTINGS
    # What a file states itself does not depend on what was given for files that state nothing.
    own_spacing = result.status == "analysed" and made.spacing_mm is None
    own_kind = result.header.image_kind is not None and made.image_kind is None
    if (
        (made.release, made.force_spacing_mm, made.dataset, made.crop)
        != (wanted.release, wanted.force_spacing_mm, wanted.dataset, wanted.crop)
        or (made.spacing_mm != wanted.spacing_mm and not own_spacing)
        or (made.image_kind != wanted.image_kind and not own_kind)
    ):
        return Staleness.OTHER_SETTINGS
    if not unchanged():
        return Staleness.FILE_CHANGED
    if (made.threshold, made.false_marks) == (wanted.threshold, wanted.false_marks):
        return None
    if result.status == "analysed":
        return Staleness.OTHER_THRESHOLD
    # A refusal with no code of its own may be of a rate of false marks that the model cannot reach on such an image.
    return Staleness.OTHER_SETTINGS if result.code == RefusalCode.OTHER else None
