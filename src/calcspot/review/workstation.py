"""One reviewed path, with its annotations, its detectors and the work that goes on behind the page."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import monotonic, sleep

from loky import cpu_count

from calcspot.errors import InputError
from calcspot.mammogram import check_spacing_options
from calcspot.reports.cases import short_id
from calcspot.review.analysis import TIMEOUT_S, Analysis
from calcspot.review.catalogue import Catalogue, Entry
from calcspot.review.filtered import filtered_crops
from calcspot.review.memo import Memo
from calcspot.review.pictures import ImageFile, Picture, load_picture, warm_up
from calcspot.review.scanning import list_cases, read_outcomes
from calcspot.review.sources import Source, choose_sources, results_beside, results_inside
from calcspot.review.store import Store
from calcspot.workflows.inputs import list_inputs
from calcspot.workflows.workers import Pool, WorkerError, open_pool

STORE_FILE = "annotations.sqlite"
_DECODE_TIMEOUT_S = 120
_PICTURES_KEPT = 4
_COURTESY_S = 0.5


@dataclass(frozen=True)
class Options:
    """The options of `calcspot review`. `blind` is None to leave the study as it was."""

    path: Path
    results: Path | None = None
    store: Path | None = None
    blind: bool | None = None
    method: str | None = None
    model: Path | None = None
    spacing_mm: float | None = None
    force_spacing_mm: float | None = None


def default_home(path: Path) -> Path:
    """A folder of the user's own for each reviewed path, which may be read-only and must stay as it is."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    place = path.resolve()
    return data / "calcspot" / "review" / f"{plain(place.name)}-{short_id(str(place))[:10]}"


def plain(name: str) -> str:
    """Any text as a harmless part of a file's name."""
    return re.sub(r"\W+", "-", name).strip("-")[:40] or "unnamed"


class Workstation:
    """Images are decoded and analysed in other processes, so that no file can crash or stall the server."""

    def __init__(self, options: Options, decoder: Pool, detector: Pool) -> None:
        check_spacing_options(options.spacing_mm, options.force_spacing_mm)
        self.options, self._decoder, self._detector = options, decoder, detector
        self._inputs = list_inputs([options.path], exclude=options.results or results_inside(options.path))
        if options.force_spacing_mm:
            self._inputs = [replace(file, spacing_mm=options.force_spacing_mm) for file in self._inputs]
        self.home = (options.store or default_home(options.path)).absolute()
        results = options.results
        if not (results or options.method or options.model):
            results = results_inside(options.path) or results_beside(options.path, self._inputs)
        cache = self.home / "cache" / f"spacing-{options.spacing_mm}-{options.force_spacing_mm}"
        sources = choose_sources(self._inputs, results, options.method, options.model, cache)
        self.sources = {source.id: source for source in sources}
        self.first = sources[0]
        self.store = Store(self.home / STORE_FILE)
        if options.blind is not None:
            self.store.blind = options.blind
        self.catalogue = Catalogue()
        self.analysis = Analysis(detector, self.first, options.spacing_mm)
        self._scanning = "Listing"
        self._decoding = threading.Lock()
        self._pictures: dict[tuple[Entry, str], Picture] = {}
        self._geometries: dict[tuple[Entry, str], tuple[int, int, tuple[float, float]]] = {}
        self._busy_until = 0.0

    @property
    def activity(self) -> str:
        """What goes on in the background, in words."""
        waiting = self.analysis.waiting
        return self._scanning or (f"Analysing in the background: {waiting:,} to go" if waiting else "")

    def start(self) -> None:
        """Begin to list and analyse in the background."""
        for work in (self._warm_up, self._scan, self.analysis.run):
            threading.Thread(target=work, daemon=True).start()

    def list_cases(self) -> Memo:
        """Fill the catalogue."""
        memo = Memo(self.home / "cache")
        try:
            list_cases(self.catalogue, self._inputs, self.options.path.resolve(), self.first, memo, self._report)
        finally:
            self.catalogue.complete.set()
        return memo

    def picture(self, entry: Entry) -> Picture:
        """The image's pixels. If it cannot be shown, InputError says why, and so does the worklist from then on."""
        try:
            file, spacing_source = self._file(entry)
            with self._decoding:
                picture = self._pictures.get((entry, file.sha256))
                if picture is None:
                    self._busy_until = monotonic() + _COURTESY_S
                    picture = self._decoder.call(load_picture, file, timeout_s=_DECODE_TIMEOUT_S)
                    picture.facts["spacing_source"] = spacing_source or picture.facts["spacing_source"]
                    self._keep(entry, picture)
        except (InputError, WorkerError) as error:
            raise entry.refuse(error) from None
        self._busy_until = monotonic() + _COURTESY_S
        return picture

    def geometry(self, entry: Entry) -> tuple[int, int, tuple[float, float]]:
        """The image's width, height and spacing."""
        return self._geometries.get((entry, entry.key().sha256)) or _geometry(self.picture(entry))

    def filtered(self, entry: Entry, source: Source, centre: tuple[float, float], side_mm: float) -> list[dict]:
        crops, request = partial(filtered_crops, source.model_at_hand()), (self._file(entry)[0], centre, side_mm)
        try:
            return self._detector.call(crops, request, timeout_s=TIMEOUT_S)
        except (InputError, WorkerError) as error:
            raise InputError(entry.cause(error)) from None

    def _file(self, entry: Entry) -> tuple[ImageFile, str | None]:
        """How to read the image. Unless a spacing is given, an earlier run's holds, with the words for its source."""
        file = ImageFile(entry.source, entry.key().sha256, self.options.spacing_mm, entry.source.spacing_mm)
        if not (self.first.runs or file.spacing_mm or file.force_spacing_mm):
            with suppress(InputError):
                earlier = self.first.stored(entry)
                if earlier.input_sha256 and earlier.spacing_mm:
                    return replace(file, force_spacing_mm=earlier.spacing_mm), earlier.header.spacing_source
        return file, None

    def _keep(self, entry: Entry, picture: Picture) -> None:
        key = entry, picture.facts["sha256"]
        self._pictures[key], self._geometries[key] = picture, _geometry(picture)
        if len(self._pictures) > _PICTURES_KEPT:
            del self._pictures[next(iter(self._pictures))]

    def _warm_up(self) -> None:
        with suppress(RuntimeError, InputError):  # stopped at once
            self._decoder.call(warm_up, None)

    def _scan(self) -> None:
        read_outcomes(self.catalogue, self.first, self.list_cases(), self._report)
        self.analysis.queue(self.catalogue.entries.values())
        self._scanning = ""

    def _report(self, stage: str, done: int, total: int) -> None:
        self._scanning = f"{stage}: {done:,} of {total:,} files"
        # Scanning holds the interpreter, so it stands aside while a picture is on its way.
        while monotonic() < self._busy_until:
            sleep(0.05)


@contextmanager
def open_workstation(options: Options) -> Iterator[Workstation]:
    """The workstation, whose processes end with the block. One core is left to the reader."""
    with open_pool(1) as decoder, open_pool(max(1, cpu_count() - 1), calls=1) as detector:
        workstation = Workstation(options, decoder, detector)
        try:
            yield workstation
        finally:
            workstation.analysis.close()


def _geometry(picture: Picture) -> tuple[int, int, tuple[float, float]]:
    return picture.facts["width"], picture.facts["height"], picture.facts["spacing_mm"]
