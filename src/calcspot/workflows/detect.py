"""One file, from its bytes to its result."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from calcspot import __version__
from calcspot.errors import InputError, NotAnImageError, UnsupportedImageError, without_place
from calcspot.mammogram import Header, Mammogram, check_spacing_options, content_hash
from calcspot.methods import detect, marking_threshold
from calcspot.sources.inputs import Input
from calcspot.storage.model_file import Model
from calcspot.storage.results import AnalysisOptions, ModelIdentity, Result, Status
from calcspot.storage.stamps import file_sha256

HEADER_COLUMNS = ("patient", "laterality", "view", "study_date", "accession_number")
"""The columns of a dataset that stand in for a file's header."""


@dataclass(frozen=True)
class Settings:
    """How images are analysed and marked. The arguments are those of `analyse`."""

    model: Model
    spacing_mm: float | None = None
    force_spacing_mm: float | None = None
    threshold: float | None = None
    false_marks: float | None = None

    def check(self) -> None:
        """Raise InputError for a wrong call, before any file is read."""
        if self.spacing_mm is not None and self.force_spacing_mm is not None:
            raise InputError("--spacing and --force-spacing exclude each other; give one of them")
        check_spacing_options(self.spacing_mm, self.force_spacing_mm)
        marking_threshold(self.model, threshold=self.threshold, false_marks=self.false_marks)

    def options_for(self, source: Input) -> AnalysisOptions:
        dataset = tuple(source.row.get(column, "") for column in HEADER_COLUMNS) if source.row else ()
        forced_mm = self.force_spacing_mm or source.spacing_mm
        return AnalysisOptions(__version__, self.spacing_mm, forced_mm, dataset, self.threshold, self.false_marks)


def analyse(
    source: Input | Path,
    model: Model,
    *,
    spacing_mm: float | None = None,
    force_spacing_mm: float | None = None,
    threshold: float | None = None,
    false_marks: float | None = None,
) -> Result:
    """Read a file and find its calcifications. Bad input gives a refused or failed result, never an error.

    Args:
        source: The file.
        model: The detector, from `load_model`.
        spacing_mm: The pixel size if neither the file nor its dataset states one.
        force_spacing_mm: The pixel size, whatever they state.
        threshold: The score from which clusters are marked, in place of the model's own.
        false_marks: Or the most false marks per image, which picks one of the model's measured thresholds.
    """
    source = Input(source.name, str(source)) if isinstance(source, Path) else source
    settings = Settings(model, spacing_mm, force_spacing_mm, threshold, false_marks)
    return examine(replace(source, found=False), settings)[0]


def examine(source: Input, settings: Settings) -> tuple[Result, Mammogram | None]:
    """The result and, if it was analysed, the image. A non-image that a search found raises NotAnImageError."""
    from calcspot.reading import read

    model, options = settings.model, settings.options_for(source)
    try:
        image = read(source.path, options.spacing_mm, force_spacing_mm=options.force_spacing_mm)
        image.header = with_columns(image.header, source)
        findings = detect(image, model=model, threshold=options.threshold, false_marks=options.false_marks)
        digest = file_sha256(source.path)
    except InputError as error:
        if source.found and isinstance(error, NotAnImageError):
            raise
        refusal = unanalysed(source, model, "refused", str(error))
        unsupported = isinstance(error, UnsupportedImageError)
        return replace(refusal, unsupported=unsupported, code=error.code.value, options=options), None
    except Exception as error:  # one odd file must not end a batch
        return unanalysed(source, model, "failed", f"{type(error).__name__}: {error}"), None
    if image.spacing_mm != (options.spacing_mm, options.spacing_mm):
        options = replace(options, spacing_mm=None)
    result = Result(
        source.name,
        "analysed",
        findings=findings,
        width=image.width,
        height=image.height,
        spacing_mm=image.spacing_mm,
        input_sha256=digest,
        header=image.header,
        warnings=findings.warnings,
        model=identity(model),
        content_hash=content_hash(image),
        options=options,
    )
    return result, image


def marked_anew(result: Result, settings: Settings) -> Result:
    """The result that these settings' threshold would have given."""
    if result.findings is None or result.options is None:
        return result
    threshold = marking_threshold(
        settings.model, threshold=settings.threshold, false_marks=settings.false_marks, kind=result.header.image_kind
    )
    findings = result.findings.at_threshold(threshold)
    options = replace(result.options, threshold=settings.threshold, false_marks=settings.false_marks)
    return replace(result, findings=findings, options=options)


def unanalysed(source: Input, model: Model, status: Status, reason: str, *, open_file: bool = True) -> Result:
    """The result of a file that was refused or failed, with what its header tells unless `open_file` is off."""
    header, digest = Header(), None
    if open_file:
        from calcspot.reading import read_header

        with suppress(Exception):  # the reason is known already, and the header is a bonus
            digest = file_sha256(source.path) if source.path.is_file() else None
            header = read_header(source.path)
    # The result names the image, and the folders above it may bear a patient's name.
    reason = without_place(reason, source.path).replace(source.location, source.name)
    header = with_columns(header, source)
    return Result(source.name, status, reason, input_sha256=digest, header=header, model=identity(model))


def as_failed(result: Result, reason: str) -> Result:
    return replace(result, status="failed", reason=reason, findings=None, unsupported=False, code=None)


def with_columns(header: Header, source: Input) -> Header:
    """The header, with what the image's dataset says in place of what the file does."""
    if not source.row:
        return header
    patient, side, view, date, accession = (source.row.get(column, "").strip() for column in HEADER_COLUMNS)
    return replace(
        header,
        patient_id=patient or header.patient_id,
        patient_check=None if patient else header.patient_check,
        laterality=side or header.laterality,
        view=view.upper() or header.view,
        study_date=date or header.study_date,
        accession_number=accession or header.accession_number,
    )


def identity(model: Model) -> ModelIdentity:
    return ModelIdentity(model.description.method, model.description.name, model.sha256)
