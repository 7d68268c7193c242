"""One file, from its bytes to its result. Every `Result` of an analysis is built here."""

from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from calcspot.errors import InputError, NotAnImageError, UnsupportedImageError, without_place
from calcspot.findings import Findings
from calcspot.mammogram import Header, ImageKind, Mammogram, content_hash
from calcspot.methods import detect
from calcspot.results.settings import HEADER_COLUMNS, Settings
from calcspot.sources.inputs import Input
from calcspot.storage.model_file import Model
from calcspot.storage.results import ModelIdentity, Result, Status
from calcspot.storage.stamps import file_sha256
from calcspot.studies.view import with_given


def analyse(
    source: Input | Path,
    model: Model,
    *,
    spacing_mm: float | None = None,
    force_spacing_mm: float | None = None,
    threshold: float | None = None,
    false_marks: float | None = None,
    image_kind: ImageKind | None = None,
) -> Result:
    """Read a file and find its calcifications. Bad input gives a refused or failed result, never an error.

    Args:
        source: The file.
        model: The detector, from `load_model`.
        spacing_mm: The pixel size if neither the file nor its dataset states one.
        force_spacing_mm: The pixel size, whatever they state.
        threshold: The score from which clusters are marked, in place of the model's own.
        false_marks: Or the most false marks per image, which picks one of the model's measured thresholds.
        image_kind: "digital", "synthetic" or "film", if neither the file nor its dataset tells.
    """
    source = Input(source.name, str(source)) if isinstance(source, Path) else source
    settings = Settings(model, spacing_mm, force_spacing_mm, threshold, false_marks, image_kind)
    return read_and_analyse(replace(source, found=False), settings)[0]


def read_and_analyse(source: Input, settings: Settings) -> tuple[Result, Mammogram | None]:
    """The result and, if it was analysed, the image. A non-image that a search found raises NotAnImageError."""
    from calcspot.reading import read

    model, options, path = settings.model, settings.options_for(source), None
    with ExitStack() as stack:
        try:
            path = stack.enter_context(source.on_disk())
            image = read(path, options.spacing_mm, force_spacing_mm=options.force_spacing_mm)
            if image.header.image_kind:
                options = replace(options, image_kind=None)
            image.header, image.is_crop = with_columns(image.header, source, options.image_kind), source.crop
            findings = detect(image, model=model, threshold=options.threshold, false_marks=options.false_marks)
            digest = file_sha256(path)
        except InputError as error:
            if source.found and isinstance(error, NotAnImageError):
                raise
            refusal = _with_refusal(_unanalysed(source, path, model, "refused", str(error)), error)
            return replace(refusal, options=options), None
        except Exception as error:  # one odd file must not end a batch
            return _unanalysed(source, path, model, "failed", f"{type(error).__name__}: {error}"), None
    if image.spacing_mm != (options.spacing_mm, options.spacing_mm):
        options = replace(options, spacing_mm=None)
    return replace(analysed_result(source.name, image, findings, model), input_sha256=digest, options=options), image


def analysed_result(name: str, image: Mammogram, findings: Findings, model: Model) -> Result:
    return Result(
        name,
        "analysed",
        findings=findings,
        width=image.width,
        height=image.height,
        spacing_mm=image.spacing_mm,
        header=image.header,
        warnings=findings.warnings,
        model=identity(model),
        content_hash=content_hash(image),
    )


def refused_result(name: str, error: InputError, header: Header, model: Model) -> Result:
    """Give the header as far as it can be read: it tells the study which breast was not examined."""
    return _with_refusal(Result(name, "refused", str(error), header=header, model=identity(model)), error)


def _with_refusal(result: Result, error: InputError) -> Result:
    return replace(result, unsupported=isinstance(error, UnsupportedImageError), code=error.code.value)


def unanalysed(source: Input, model: Model, status: Status, reason: str, *, open_file: bool = True) -> Result:
    """The result of a file that was refused or failed, with what its header tells unless `open_file` is off."""
    with suppress(InputError), source.on_disk() if open_file else nullcontext() as path:
        return _unanalysed(source, path, model, status, reason)
    return _unanalysed(source, None, model, status, reason)


def _unanalysed(source: Input, path: Path | None, model: Model, status: Status, reason: str) -> Result:
    header, digest = Header(), None
    if path:
        from calcspot.reading import read_header

        with suppress(Exception):  # the reason is known already, and the header is a bonus
            digest = file_sha256(path) if path.is_file() else None
            header = read_header(path)
    # The result names the image, and the folders above it may bear a patient's name.
    for place in filter(None, (path, source.location)):
        reason = without_place(reason, place).replace(str(place), source.name)
    header = with_columns(header, source)
    return Result(source.name, status, reason, input_sha256=digest, header=header, model=identity(model))


def with_columns(header: Header, source: Input, image_kind: ImageKind | None = None) -> Header:
    """The header, with what the image's dataset says in place of what the file does.

    Only the kind of image is the file's own where it states one. Else it is the dataset's, or else `image_kind`.
    """
    patient, side, view, date, accession = ((source.row or {}).get(column, "").strip() for column in HEADER_COLUMNS)
    header = with_given(header, laterality=side, view=view, image_kind=source.image_kind or image_kind)
    if patient:
        header = replace(header, patient_id=patient, patient_check=None, identity_check=None)
    return replace(
        header,
        study_date=date or header.study_date,
        accession_number=accession or header.accession_number,
        exam=(source.row or {}).get("exam_key") or header.exam,
    )


def identity(model: Model) -> ModelIdentity:
    return ModelIdentity(model.description.method, model.description.name, model.sha256)
