"""Detection over many files, into one folder, going on from where an earlier run stopped."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path

from calcspot.datasets import unlisted_images
from calcspot.errors import InputError
from calcspot.mammogram import ImageKind
from calcspot.methods import ModelSource, load_model
from calcspot.parallel.pool import Pool, WorkerError, Workers, open_pool, shared_pool
from calcspot.progress import Progress, silent
from calcspot.reports.dicom.options import CodeScheme, ReportOptions
from calcspot.reports.formats import DEFAULT_FORMATS, FORMATS
from calcspot.reports.run_summary import StudyTotals, VendorSummary
from calcspot.results.folder import Output, Pending, ResultsFolder, check_out_folder
from calcspot.results.reports import remove_stale_reports
from calcspot.results.settings import Settings
from calcspot.sources.inputs import Input, given_urls, list_inputs
from calcspot.sources.locations import Place, is_url, location_of, without_credentials
from calcspot.storage.index import INDEX_FOLDER, open_index
from calcspot.storage.model_file import Model
from calcspot.workflows.changes import update_changes
from calcspot.workflows.detect import unanalysed
from calcspot.workflows.image_outputs import ImageTask, process_image
from calcspot.workflows.study_reports import StudyReporter

TIMEOUT_S = 120.0

_HEADER_TIMEOUT_S = 20


@dataclass(frozen=True)
class Run:
    """What became of one call's images.

    Attributes:
        vendors: Their summary by vendor.
        reused: How many were analysed already, though perhaps marked at another threshold.
        skipped: How many files were no images.
        problems: Reports that could not be made, with the causes.
        unlisted: The images in dataset folders that their tables do not list. They were not analysed.
        studies: The number of studies in the results folder by status, and of their lesions.
        removed: How many results were deleted, as their images are gone.
        outdated: How many studies lost reports that no longer held, in formats that were not asked for.
    """

    vendors: dict[str, VendorSummary]
    reused: int
    skipped: int
    problems: list[str]
    unlisted: list[str]
    studies: StudyTotals
    removed: int = 0
    outdated: int = 0

    def count(self, status: str) -> int:
        """How many images were `analysed`, `refused` or `failed`."""
        return sum(vendor.statuses[status] for vendor in self.vendors.values())

    @property
    def complete(self) -> bool:
        """Whether every image was analysed, and every report made."""
        return not (self.count("refused") or self.count("failed") or self.problems)


def detect_archive(
    paths: Place | Iterable[Place],
    out: str | PathLike[str],
    model: ModelSource | None = None,
    *,
    formats: Collection[str] = DEFAULT_FORMATS,
    spacing_mm: float | None = None,
    force_spacing_mm: float | None = None,
    threshold: float | None = None,
    false_marks: float | None = None,
    image_kind: ImageKind | None = None,
    only: str | None = None,
    inputs: Sequence[Input] | None = None,
    names: bool = False,
    codes: CodeScheme = "sct",
    optional_marks: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout_s: float = TIMEOUT_S,
    progress: Progress = silent,
) -> Run:
    """Do what `calcspot detect` does: analyse images into a folder of results and tables, skipping what is done.

    Args:
        paths: A file, a folder, a dataset, a zip or a DICOMDIR, as a path or an fsspec URL; or several.
        out: The results folder.
        model: A model from `load_model`, a model file, or a bundled method's name. By default, the network.
        formats: Any of json, png, mask, insets, html, sr, gsps, tid1500, sc and seg.
        spacing_mm: The pixel size of files that state none.
        force_spacing_mm: The pixel size of every file.
        threshold: Mark clusters from this score up. Changing only this analyses nothing again.
        false_marks: Or use the model's most sensitive measured threshold with at most this many false marks per image.
        image_kind: "digital", "synthetic" or "film", for files whose header and dataset do not tell.
        only: `COLUMN=VALUE,...`, to choose among a dataset's rows.
        inputs: The files, if they are listed already.
        names: Let HTML reports show patients' names, file names and what lies outside the breast.
        codes: "srt" gives DICOM reports the codes from before 2019, for workstations that know no others.
        optional_marks: Add clusters below the threshold to the CAD report.
        jobs: The cores to use; all by default.
        scheduler: The address of a Dask scheduler, to use its workers instead.
        timeout_s: An image, or a study's reports, that takes longer has failed.
        progress: Called with a stage's name, its finished steps and its total steps.

    Returns:
        The run in sum. The findings are in the files and tables of `out`.

    Raises:
        InputError: The call is wrong. A bad image is no error: its result says so.
        OSError: The results cannot be written, as on a full disk. Those written so far are whole.

    Example:
        >>> import calcspot
        >>> run = calcspot.detect_archive("demo/images/phantom-1/L-CC.dcm", "results", threshold=0.3)
        >>> run.count("analysed"), run.complete
        (1, True)
    """
    places = [paths] if isinstance(paths, str | PathLike) else list(paths)
    out, formats = Path(out), _checked_formats(formats)
    if not places:
        raise InputError("no path is given; give a file, a folder or a dataset folder")
    settings = Settings(load_model(model), spacing_mm, force_spacing_mm, threshold, false_marks, image_kind)
    settings.check()
    dicom = ReportOptions(codes, optional_marks)
    urls, searched = given_urls(places), [location_of(place) for place in places]
    local = [Path(location) for location in searched if not is_url(location)]
    check_out_folder(out, local)
    unlisted, listed_all = [], inputs is None and not only
    if inputs is None:
        inputs = list_inputs(places, only=only, exclude=out, copies=out / INDEX_FOLDER / "copies")
        listed = None if only else [Path(source.location) for source in inputs if source.row]
        unlisted = [name for place in local if place.is_dir() for name in unlisted_images(place, listed)]
    shown = ", ".join(map(without_credentials, places))
    nothing = InputError(f"{shown}: no image was found; give DICOM, PNG, TIFF, PGM or JPEG files")
    if not inputs:
        raise nothing

    with open_index(out) as index, shared_pool(partial(open_pool, jobs, scheduler)) as workers:
        folder = ResultsFolder(out, index, settings, formats)
        pending = folder.pending(inputs, progress)
        try:
            folder.remove_vanished(inputs, searched, listed_all=listed_all)
            _work_through(pending, folder, settings, formats, workers, timeout_s, progress)
            problems = update_changes(index, out.resolve(), urls, workers, timeout_s, progress)
        finally:  # however the run ends, what is in the folder agrees with its results
            removed = remove_stale_reports(out, index)
            folder.update_tables()
        if not (vendors := folder.summary.vendors()):
            raise nothing
        studies = StudyTotals.read(out / "studies.csv")
        reporter = StudyReporter(out.resolve(), settings.model, formats, names, dicom, urls)
        problems += reporter.update(index, {source.name for source in inputs}, removed, workers, timeout_s, progress)
    skipped = len(inputs) - sum(vendor.statuses.total() for vendor in vendors.values())
    outdated = sum(not had.issubset(formats) for had in removed.values())
    return Run(vendors, folder.reused, skipped, problems, unlisted, studies, folder.removed, outdated)


def _checked_formats(formats: Collection[str]) -> tuple[str, ...]:
    formats = formats.lower().replace(",", " ").split() if isinstance(formats, str) else formats
    if unknown := sorted(set(formats) - set(FORMATS)):
        raise InputError(f"unknown format '{unknown[0]}'; choose among {', '.join(FORMATS)}")
    return tuple(formats)


def _work_through(
    pending: Pending,
    folder: ResultsFolder,
    settings: Settings,
    formats: Collection[str],
    workers: Workers,
    timeout_s: float,
    progress: Progress,
) -> None:
    if not (total := len(pending.to_analyse) + len(pending.to_mark)):
        return
    stage = "Analysing" if pending.to_analyse else "Marking"
    tasks = chain(
        map(ImageTask, pending.to_analyse),
        (ImageTask(source, folder.stored_document(source)) for source in pending.to_mark),
    )
    with workers(calls=total) as pool:
        progress(stage, 0, total)
        attempts = pool.attempts(partial(process_image, settings, formats), tasks, timeout_s=timeout_s)
        for done, (task, output) in enumerate(attempts, 1):
            if isinstance(output, WorkerError):
                output = _crash_result(task.source, settings.model, output, pool)
            folder.keep(task.source, output)
            progress(stage, done, total)


def _crash_result(source: Input, model: Model, error: WorkerError, pool: Pool) -> Output:
    """The result of a file that crashed or hung. Without its header, its study would seem wholly analysed."""
    reason = f"{error}; export the image again, or allow it more memory or --timeout"
    describe = partial(unanalysed, model=model, status="failed", reason=reason)
    try:
        result = pool.call(describe, source, timeout_s=_HEADER_TIMEOUT_S)
    except WorkerError:
        result = describe(source, open_file=False)
    return Output.of("", result)
