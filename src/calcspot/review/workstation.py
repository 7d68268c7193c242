"""One reviewed path, with its annotations, its detectors and the work that goes on behind the page."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import basename
from time import monotonic, sleep
from typing import TypeVar

from loky import cpu_count

from calcspot.errors import InputError
from calcspot.mammogram import ImageKind, check_spacing_options
from calcspot.parallel.pool import Pool, WorkerError, open_pool
from calcspot.review.annotations.progress import ReadingProgress
from calcspot.review.annotations.store import Store
from calcspot.review.catalogue.analysis import BackgroundAnalysis
from calcspot.review.catalogue.cases import Case, Catalogue, ListedImage
from calcspot.review.catalogue.changes import TIMEOUT_S, CaseChanges
from calcspot.review.catalogue.mark_sources import (
    earlier_source,
    results_beside,
    results_inside,
    running_sources,
)
from calcspot.review.catalogue.pictures import BrowserPicture, ImageFile, load_picture, warm_up
from calcspot.review.catalogue.scan_cache import ScanCache
from calcspot.review.catalogue.scanning import Scanner
from calcspot.review.catalogue.studies import CaseStudies
from calcspot.sources.dicomdir import is_dicomdir
from calcspot.sources.inputs import list_inputs
from calcspot.sources.locations import Place, is_url, location_of
from calcspot.studies.study import short_id

STORE_FILE = "annotations.sqlite"
_DECODE_TIMEOUT_S = 120
_PICTURES_KEPT = 4
_COURTESY_S = 0.5

Request = TypeVar("Request")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class ReviewOptions:
    """The options of `calcspot review`. `blind` is None to leave the study as it was."""

    path: Place
    results: Path | None = None
    store: Path | None = None
    blind: bool | None = None
    method: str | None = None
    model: Path | None = None
    spacing_mm: float | None = None
    force_spacing_mm: float | None = None
    image_kind: ImageKind | None = None


def default_home(place: str) -> Path:
    """A folder of the user's own for each reviewed path, which may be read-only and must stay as it is."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    return data / "calcspot" / "review" / f"{plain(basename(place))}-{short_id(place)[:10]}"


def plain(name: str) -> str:
    """Any text as a harmless part of a file's name."""
    return re.sub(r"\W+", "-", name).strip("-")[:40] or "unnamed"


class Workstation:
    """Images are decoded and analysed in other processes, so that no file can crash or stall the server."""

    def __init__(self, options: ReviewOptions, decoder: Pool, detector: Pool) -> None:
        check_spacing_options(options.spacing_mm, options.force_spacing_mm)
        self.options, self._decoder, self._detector = options, decoder, detector
        place = location_of(options.path)
        path = None if is_url(place) else Path(place)
        place = str(path.resolve()) if path else place
        self.title, self.home = basename(place), (options.store or default_home(place)).absolute()
        inside = results_inside(path) if path else None
        self._inputs = list_inputs([options.path], exclude=options.results or inside, copies=self.home / "cache/images")
        if options.force_spacing_mm:
            self._inputs = [replace(file, spacing_mm=options.force_spacing_mm) for file in self._inputs]
        results = options.results
        if path and not (results or options.method or options.model):
            results = inside or results_beside(path, self._inputs)
        cache = self.home / "cache"
        sources = running_sources(options.method, options.model, cache, options.spacing_mm, options.image_kind)
        if results:
            new_spacing = bool(options.spacing_mm or options.force_spacing_mm)
            sources.insert(0, earlier_source(results, self._inputs, sources, retry_refused=new_spacing))
        self.sources = {source.id: source for source in sources}
        self.first = sources[0]
        self.store = Store(self.home / STORE_FILE)
        if options.blind is not None:
            self.store.blind = options.blind
        self.catalogue = Catalogue()
        self.progress = ReadingProgress(self.store)
        self._cache = ScanCache(cache)
        self.studies = CaseStudies(self.catalogue, self.first, self._cache)
        self.changes = CaseChanges(self.catalogue, self.studies, self._cache, detector)
        self.analysis = BackgroundAnalysis(detector, self.first, self.catalogue, self.studies, self.changes)
        root = path and (path.parent if path.is_file() and is_dicomdir(str(path)) else path).resolve()
        given = options.spacing_mm, options.image_kind
        self._scanner = Scanner(self.catalogue, self.studies, self._cache, root, *given, self._report)
        self._scanning = "Listing"
        self._decoding = threading.Lock()
        self._pictures: dict[tuple[ListedImage, str], BrowserPicture] = {}
        self._geometries: dict[tuple[ListedImage, str], tuple[int, int, tuple[float, float]]] = {}
        self._busy_until = 0.0

    @property
    def activity(self) -> str:
        """What goes on in the background, in words."""
        waiting = self.analysis.waiting
        return self._scanning or (f"Analysing in the background: {waiting:,} to go" if waiting else "")

    @property
    def is_scanning(self) -> bool:
        return bool(self._scanning)

    def start(self) -> None:
        """Begin to list and analyse in the background."""
        for work in (self._warm_up, self._scan, self.analysis.run):
            threading.Thread(target=work, daemon=True).start()

    def close(self) -> None:
        self.analysis.close()
        self._cache.save()
        for source in self.sources.values():
            source.store.close()

    def list_cases(self) -> list[Case]:
        """Fill the catalogue, and give the cases whose results are yet to be read."""
        try:
            return self._scanner.list_cases(self._inputs)
        finally:
            self.catalogue.finish()

    def picture(self, image: ListedImage) -> BrowserPicture:
        """The image's pixels. If it cannot be shown, InputError says why, and so does the worklist from then on."""
        try:
            file, spacing_source = self._file(image)
            with self._decoding:
                picture = self._pictures.get((image, file.sha256))
                if picture is None:
                    self._busy_until = monotonic() + _COURTESY_S
                    picture = self._decoder.call(load_picture, file, timeout_s=_DECODE_TIMEOUT_S)
                    picture.facts["spacing_source"] = spacing_source or picture.facts["spacing_source"]
                    self._keep(image, picture)
        except (InputError, WorkerError) as error:
            raise image.refuse(error) from None
        self._busy_until = monotonic() + _COURTESY_S
        return picture

    def geometry(self, image: ListedImage) -> tuple[int, int, tuple[float, float]]:
        """The image's width, height and spacing."""
        return self._geometries.get((image, image.key().sha256)) or _geometry(self.picture(image))

    def work(self, function: Callable[[Request], Answer], request: Request, about: ListedImage) -> Answer:
        """Run what reads pixels in the detector's process. An error names no folder of the image that it is `about`."""
        try:
            return self._detector.call(function, request, timeout_s=TIMEOUT_S)
        except (InputError, WorkerError) as error:
            raise InputError(about.cause(error)) from None

    def file(self, image: ListedImage) -> ImageFile:
        return self._file(image)[0]

    def _file(self, image: ListedImage) -> tuple[ImageFile, str | None]:
        """How to read the image. Unless a spacing is given, an earlier run's holds, with the words for its source."""
        key = image.key()
        file = ImageFile(image.source, key.sha256, image.header, self.options.spacing_mm, image.source.spacing_mm)
        if file.spacing_mm or file.force_spacing_mm:
            return file, None
        earlier = None if self.first.runs else self.first.result(image)
        if earlier and earlier.input_sha256 and earlier.spacing_mm:
            return replace(file, force_spacing_mm=earlier.spacing_mm), earlier.header.spacing_source
        if annotated_mm := self.store.spacing_mm(key):  # what will be exported must be there to see
            return replace(file, spacing_mm=annotated_mm[0]), None
        return file, None

    def _keep(self, image: ListedImage, picture: BrowserPicture) -> None:
        key = image, picture.facts["sha256"]
        self._pictures[key], self._geometries[key] = picture, _geometry(picture)
        if len(self._pictures) > _PICTURES_KEPT:
            del self._pictures[next(iter(self._pictures))]

    def _warm_up(self) -> None:
        with suppress(RuntimeError, InputError):  # stopped at once
            self._decoder.call(warm_up, None)

    def _scan(self) -> None:
        self.analysis.queue(self._scanner.read_results(self.list_cases(), self.first))
        self.analysis.queue_changes(list(self.catalogue.cases.values()))
        self._scanning = ""

    def _report(self, stage: str, done: int, total: int) -> None:
        self._scanning = f"{stage}: {done:,} of {total:,} files"
        # Scanning holds the interpreter, so it stands aside while a picture is on its way.
        while monotonic() < self._busy_until:
            sleep(0.05)


@contextmanager
def open_workstation(options: ReviewOptions) -> Iterator[Workstation]:
    """The workstation, whose processes end with the block. One core is left to the reader."""
    with open_pool(1) as decoder, open_pool(max(1, cpu_count() - 1), calls=1) as detector:
        workstation = Workstation(options, decoder, detector)
        try:
            yield workstation
        finally:
            workstation.close()


def _geometry(picture: BrowserPicture) -> tuple[int, int, tuple[float, float]]:
    return picture.facts["width"], picture.facts["height"], picture.facts["spacing_mm"]
