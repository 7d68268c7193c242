"""The reports that cover a whole study: HTML pages and DICOM objects."""

import hashlib
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from calcspot import __version__
from calcspot.errors import InputError
from calcspot.parallel.pool import Pool, WorkerError
from calcspot.progress import Progress
from calcspot.reports.formats import DICOM_FORMATS, STUDY_FORMATS
from calcspot.results.indexing import IndexedStudy, indexed_studies
from calcspot.storage.index import Index, StudyReports
from calcspot.storage.model_file import Model
from calcspot.storage.results import DICOM_FOLDER, read_result, result_path
from calcspot.storage.stamps import stamp_of
from calcspot.studies.study import Study

_PAGE_SUFFIX = ".html"


class _Written(NamedTuple):
    """The files written, named from the results folder, and what kept the rest from being."""

    files: list[str]
    problem: str | None


@dataclass(frozen=True)
class StudyReporter:
    """The reports wanted in a results folder. `names` lets the HTML pages show what could identify a patient."""

    out: Path
    model: Model
    formats: Collection[str]
    names: bool = False

    def update(
        self,
        index: Index,
        images: Container[str],
        workers: Callable[..., AbstractContextManager[Pool]],
        timeout_s: float,
        progress: Progress,
    ) -> list[str]:
        """Write those that the studies of `images` lack or that are out of date, and say which could not be made."""
        if not set(self.formats) & set(STUDY_FORMATS):
            return []
        self._delete(index.remove_orphaned_reports())
        stale = {
            indexed.study.id
            for indexed in indexed_studies(index, clusters=False)
            if any(name in images for name in indexed.records) and self._is_stale(indexed, index)
        }
        problems = []
        if stale:
            with workers(calls=len(stale)) as pool:
                studies = (indexed for indexed in indexed_studies(index, clusters=False) if indexed.study.id in stale)
                progress("Writing reports", 0, len(stale))
                for done, (indexed, made) in enumerate(pool.attempts(self._write, studies, timeout_s=timeout_s), 1):
                    written = _Written([], _failure(indexed.study, made)) if isinstance(made, WorkerError) else made
                    self._note(indexed, written, index)
                    problems += [written.problem] if written.problem else []
                    progress("Writing reports", done, len(stale))
        if "html" in self.formats:
            self._update_list_of_cases(index, changed=bool(stale))
        return sorted(problems)

    def _update_list_of_cases(self, index: Index, changed: bool) -> None:
        def stamp() -> str:
            return ascii((__version__, self.names, stamp_of(str(self.out / "index.html"))))

        if changed or not index.has_tables(stamp()):
            from calcspot.reports.html import write_index

            write_index(self.out, _pages(index), names=self.names)
            index.add_tables(stamp())

    def _is_stale(self, indexed: IndexedStudy, index: Index) -> bool:
        made_from, files = index.reports(indexed.study.id)
        return made_from != self._made_from(indexed) or not all((self.out / file).is_file() for file in files)

    def _made_from(self, indexed: IndexedStudy) -> str:
        wanted = sorted(set(self.formats) & set(STUDY_FORMATS))
        hashes = [record.result_sha256 for record in indexed.records.values()]
        facts = __version__, wanted, self.names, hashes, indexed.study.unread_beside
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def _note(self, indexed: IndexedStudy, written: _Written, index: Index) -> None:
        """Record the new files. An earlier report goes if one of its kind has taken its place under another name."""
        earlier = [file for file in index.reports(indexed.study.id).files if file not in written.files]
        kinds = set(map(_kind, written.files))
        self._delete(file for file in earlier if _kind(file) in kinds)
        others = [file for file in earlier if (self.out / file).is_file()]
        made_from = "" if written.problem else self._made_from(indexed)
        index.add_reports(indexed.study.id, StudyReports(made_from, (*written.files, *others)))

    def _delete(self, files: Iterable[str]) -> None:
        for path in (self.out / file for file in files):
            if path.resolve().is_relative_to(self.out):
                path.unlink(missing_ok=True)
                with suppress(OSError):  # unless other files are in it
                    path.parent.rmdir()

    def _write(self, indexed: IndexedStudy) -> _Written:
        files, problem = [], None
        try:
            whole = (
                read_result(result_path(self.out, summary.image)) if summary.findings else summary
                for summary in indexed.study.results
            )
            study = Study.of(whole, indexed.study.unread_beside)
            paths = {name: Path(record.location) for name, record in indexed.records.items()}
            if "html" in self.formats:
                from calcspot.reports.html import write_html

                files.append(write_html(self.out, study, paths, self.model, names=self.names))
            if set(self.formats) & set(DICOM_FORMATS):
                from calcspot.reports.dicom import save_reports

                saved = save_reports(
                    study, paths, self.out / DICOM_FOLDER / _folder_name(study), self.formats, self.model
                )
                files += saved.paths
                problem = f"{study.results[0].image}: {'; '.join(saved.problems)}" if saved.problems else None
        except InputError as error:
            problem = str(error)
        except OSError:
            raise
        except Exception as error:  # one odd study must not end a batch
            problem = _failure(indexed.study, error)
        return _Written([file.relative_to(self.out).as_posix() for file in files], problem)


def _pages(index: Index) -> Iterator[tuple[Study, str]]:
    """Each study that has a page, with the page's name."""
    for study, _ in indexed_studies(index):
        for file in index.reports(study.id).files:
            if file.endswith(_PAGE_SUFFIX):
                yield study, file


def _kind(file: str) -> str:
    """A report's format: `cases/1f.html` is html, and `STUDY/gsps-2.dcm` is gsps."""
    return "html" if file.endswith(_PAGE_SUFFIX) else Path(file).stem.partition("-")[0]


def _failure(study: Study, error: Exception) -> str:
    return f"{study.results[0].image}: the reports of its study failed ({type(error).__name__}: {error})"


def _folder_name(study: Study) -> str:
    """The study's UID if it is safe in a path, then part of its id, as anonymisers can repeat a UID."""
    uid = study.header.study_uid or ""
    return f"{uid}-{study.id[:8]}" if re.fullmatch(r"[0-9][0-9.]{0,63}", uid) else study.id
