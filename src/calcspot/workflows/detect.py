"""One file, from its bytes to its result."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from calcspot.errors import InputError, NotAnImageError, without_place
from calcspot.mammogram import Header, Mammogram
from calcspot.methods import detect
from calcspot.storage.model_file import Model
from calcspot.storage.results import ModelIdentity, Result, Status
from calcspot.storage.stamps import file_sha256
from calcspot.workflows.inputs import Input

DATASET_COLUMNS = ("patient", "laterality", "view")


def analyse(
    source: Input | Path, model: Model, *, spacing_mm: float | None = None, force_spacing_mm: float | None = None
) -> Result:
    """Read a file and find its calcifications. Bad input gives a refused or failed result, never an error.

    Args:
        source: The file.
        model: The detector, from `load_model`.
        spacing_mm: The pixel size if neither the file nor its dataset states one.
        force_spacing_mm: The pixel size, whatever they state.
    """
    source = Input(source.name, str(source)) if isinstance(source, Path) else source
    return examine(replace(source, found=False), model, spacing_mm, force_spacing_mm)[0]


def examine(
    source: Input, model: Model, spacing_mm: float | None, force_spacing_mm: float | None
) -> tuple[Result, Mammogram | None]:
    """The result and, if it was analysed, the image. A non-image that a search found raises NotAnImageError."""
    from calcspot.reading import read

    try:
        image = read(source.path, spacing_mm, force_spacing_mm=force_spacing_mm or source.spacing_mm)
        findings = detect(image, model=model)
        digest = file_sha256(source.path)
    except InputError as error:
        if source.found and isinstance(error, NotAnImageError):
            raise
        from calcspot.reading.refusals import UnsupportedImageError

        refusal = unanalysed(source, model, "refused", str(error))
        return replace(refusal, unsupported=isinstance(error, UnsupportedImageError)), None
    except Exception as error:  # one odd file must not end a batch
        return unanalysed(source, model, "failed", f"{type(error).__name__}: {error}"), None
    result = Result(
        source.name,
        "analysed",
        findings=findings,
        width=image.width,
        height=image.height,
        spacing_mm=image.spacing_mm,
        input_sha256=digest,
        header=with_columns(image.header, source),
        warnings=image.warnings,
        model=identity(model),
    )
    return result, image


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
    return replace(result, status="failed", reason=reason, findings=None, unsupported=False)


def with_columns(header: Header, source: Input) -> Header:
    """The header, with what the image's dataset says in place of what the file does."""
    patient, side, view = (source.columns.get(column, "") for column in DATASET_COLUMNS)
    return replace(
        header,
        patient_id=patient or header.patient_id,
        laterality={"L": "L", "R": "R", "B": "B"}.get(side.upper()[:1]) or header.laterality,
        view=view.upper() or header.view,
    )


def identity(model: Model) -> ModelIdentity:
    return ModelIdentity(model.description.method, model.description.name, model.sha256)
