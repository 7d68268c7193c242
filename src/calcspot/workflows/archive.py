"""Detection over many files, into one folder, going on from where an earlier run stopped."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from calcspot.errors import InputError, NotAnImageError
from calcspot.mammogram import check_spacing_options
from calcspot.methods import detector_for
from calcspot.progress import Progress, silent
from calcspot.reports.formats import DEFAULT_FORMATS, FORMATS
from calcspot.reports.vendors import VendorSummary, by_vendor
from calcspot.storage.index import open_index
from calcspot.storage.model_file import Model
from calcspot.storage.stamps import stamp_of
from calcspot.workflows.case_reports import CaseReports
from calcspot.workflows.detect import as_failed, examine, unanalysed
from calcspot.workflows.inputs import Input, list_inputs
from calcspot.workflows.results_folder import Output, ResultsFolder, Settings, check_out_folder
from calcspot.workflows.workers import Pool, WorkerError, open_pool

TIMEOUT_S = 120.0

_HEADER_TIMEOUT_S = 20


@dataclass(frozen=True)
class Run:
    """What became of one call's images.

    Attributes:
        vendors: Their summary by vendor.
        reused: How many were done already.
        skipped: How many files were no images.
        problems: Reports that could not be made, with the causes.
    """

    vendors: dict[str, VendorSummary]
    reused: int
    skipped: int
    problems: list[str]

    def count(self, status: str) -> int:
        return sum(vendor.statuses[status] for vendor in self.vendors.values())

    @property
    def complete(self) -> bool:
        return not (self.count("refused") or self.count("failed") or self.problems)


def detect_archive(
    paths: Sequence[Path],
    out: Path,
    model: Model,
    *,
    formats: Collection[str] = DEFAULT_FORMATS,
    spacing_mm: float | None = None,
    force_spacing_mm: float | None = None,
    only: str | None = None,
    inputs: Sequence[Input] | None = None,
    names: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout_s: float = TIMEOUT_S,
    progress: Progress = silent,
) -> Run:
    """Do what `calcspot detect` does. The arguments are its options; `inputs` stands in for a listing of `paths`.

    Raises:
        InputError: The call is wrong. A bad image is no error: its result says so.
        OSError: The results cannot be written, as on a full disk. Those written so far are whole.
    """
    if unknown := sorted(set(formats) - set(FORMATS)):
        raise InputError(f"unknown format '{unknown[0]}'; choose among {', '.join(FORMATS)}")
    if spacing_mm is not None and force_spacing_mm is not None:
        raise InputError("--spacing and --force-spacing exclude each other; give one of them")
    check_spacing_options(spacing_mm, force_spacing_mm)
    settings = Settings(model, spacing_mm, force_spacing_mm, pictures="png" in formats)
    check_out_folder(out, paths)
    inputs = list_inputs(paths, only=only, exclude=out) if inputs is None else inputs
    nothing = InputError(f"{', '.join(map(str, paths))}: no image was found; give DICOM, PNG, TIFF, PGM or JPEG files")
    if not inputs:
        raise nothing

    given = {source.name for source in inputs}
    workers = partial(open_pool, jobs, scheduler)
    with open_index(out) as index:
        folder = ResultsFolder(out, index, settings)
        pending = folder.pending(inputs, progress)
        folder.forget_vanished(given, paths)
        try:
            if pending:
                with workers(calls=len(pending)) as pool:
                    progress("Analysing", 0, len(pending))
                    attempts = pool.attempts(partial(_produce, settings), pending, timeout_s=timeout_s)
                    for done, (source, output) in enumerate(attempts, 1):
                        if isinstance(output, WorkerError):
                            output = _casualty(source, model, output, pool)
                        folder.keep(source, output)
                        progress("Analysing", done, len(pending))
        except KeyboardInterrupt:
            folder.update_tables()  # so that they agree with the results that are there
            raise
        vendors = by_vendor(entry for entry in index.entries() if entry.result.image in given)
        if not vendors:
            raise nothing
        folder.update_tables()
        problems = CaseReports(out.resolve(), model, formats, names).update(index, given, workers, timeout_s, progress)
    images = sum(vendor.statuses.total() for vendor in vendors.values())
    return Run(vendors, folder.reused, len(inputs) - images, problems)


def _produce(settings: Settings, source: Input) -> Output:
    """A worker's part. It writes nothing, so its death leaves nothing behind."""
    detector_for(settings.model)  # a model that cannot run is a wrong call, not a fault of each image
    stamp = stamp_of(source.location)
    try:
        result, image = examine(source, settings.model, settings.spacing_mm, settings.force_spacing_mm)
    except NotAnImageError:
        return Output(stamp)
    picture = None
    if image is not None and settings.pictures:
        from calcspot.reading.display import read_vois
        from calcspot.reports.sheet import sheet_png

        try:
            picture = sheet_png(image, result, read_vois(source.path, image)[0])
        except Exception as error:  # one odd file must not end a batch
            result = as_failed(result, f"its picture cannot be drawn ({error!r}); use --format json")
    return Output.of(source, stamp, result, picture)


def _casualty(source: Input, model: Model, error: WorkerError, pool: Pool) -> Output:
    """The result of a file that crashed or hung. Without its header, its study would seem wholly analysed."""
    reason = f"{error}; export the image again, or allow it more memory or --timeout"
    describe = partial(unanalysed, model=model, status="failed", reason=reason)
    try:
        result = pool.call(describe, source, timeout_s=_HEADER_TIMEOUT_S)
    except WorkerError:
        result = describe(source, open_file=False)
    return Output.of(source, "", result)
