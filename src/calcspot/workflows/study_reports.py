"""The reports that cover a whole study: HTML pages and DICOM objects."""

import re
from collections.abc import Collection, Container, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from calcspot import __version__
from calcspot.errors import InputError
from calcspot.parallel.pool import WorkerError, Workers
from calcspot.progress import Progress
from calcspot.reports.dicom.options import DEFAULT_OPTIONS, ReportOptions
from calcspot.reports.formats import DICOM_FORMATS, STUDY_FORMATS
from calcspot.results.indexing import IndexedStudy, indexed_studies, read_study
from calcspot.results.reports import LIST_OF_CASES, delete_reports, format_of, study_state
from calcspot.sources.inputs import Input
from calcspot.storage.index import Index, StudyReports
from calcspot.storage.model_file import Model
from calcspot.storage.results import DICOM_FOLDER
from calcspot.storage.stamps import stamp_of
from calcspot.studies.study import Study


class _Written(NamedTuple):
    """The files written, named from the results folder, and what kept the rest from being."""

    files: list[str]
    problem: str | None


@dataclass(frozen=True)
class StudyReporter:
    """The reports wanted in a results folder.

    Attributes:
        formats: Those of images are passed over.
        names: Let the HTML pages show what could identify a patient.
        dicom: How DICOM reports are written.
        urls: As for `Input`.
    """

    out: Path
    model: Model
    formats: Collection[str]
    names: bool = False
    dicom: ReportOptions = DEFAULT_OPTIONS
    urls: tuple[str, ...] = ()

    def update(
        self,
        index: Index,
        images: Container[str],
        removed: Mapping[str, set[str]],
        workers: Workers,
        timeout_s: float,
        progress: Progress,
    ) -> list[str]:
        """Write those that are lacking, and say which could not be made.

        Args:
            index: It must hold no stale report.
            images: The names whose studies should have them.
            removed: What `remove_stale_reports` gave. Such a study gets them again, though it has none of `images`.
        """
        if not self._options():
            return []
        lacking = {
            indexed.study.id
            for indexed in indexed_studies(index, clusters=False)
            if self._is_wanted(indexed, images, removed) and self._lacks_one(index.reports(indexed.study.id))
        }
        problems = []
        if lacking:
            with workers(calls=len(lacking)) as pool:
                studies = indexed_studies(index, clusters=False, only=lacking)
                progress("Writing reports", 0, len(lacking))
                for done, (indexed, made) in enumerate(pool.attempts(self._write, studies, timeout_s=timeout_s), 1):
                    written = _Written([], _failure(indexed.study, made)) if isinstance(made, WorkerError) else made
                    self._record(indexed, written, index)
                    problems += [written.problem] if written.problem else []
                    progress("Writing reports", done, len(lacking))
        if "html" in self.formats:
            self._update_list_of_cases(index)
        return sorted(problems)

    def _options(self) -> dict[str, str]:
        """What each wanted format depends on, beside its study."""
        return {
            name: f"{__version__} {self.names if name == 'html' else self.dicom}"
            for name in STUDY_FORMATS
            if name in self.formats
        }

    def _is_wanted(self, indexed: IndexedStudy, images: Container[str], removed: Mapping[str, set[str]]) -> bool:
        if any(name in images for name in indexed.records):
            return True
        ours = all(result.model and result.model.sha256 == self.model.sha256 for result in indexed.study.results)
        return ours and not removed.get(indexed.study.id, set()).isdisjoint(self.formats)

    def _lacks_one(self, reports: StudyReports) -> bool:
        files = (self.out / file for file in reports.files if format_of(file) in self.formats)
        return not (self._options().items() <= reports.options.items() and all(map(Path.is_file, files)))

    def _record(self, indexed: IndexedStudy, written: _Written, index: Index) -> None:
        """The new files take the place of the earlier ones of their formats. After a problem, they are tried again."""
        earlier = index.reports(indexed.study.id)
        others = [file for file in earlier.files if format_of(file) not in self.formats]
        delete_reports(self.out, set(earlier.files).difference(others, written.files))
        options = {name: made for name, made in earlier.options.items() if name not in self.formats}
        options |= {} if written.problem else self._options()
        index.set_reports(indexed.study.id, StudyReports(study_state(indexed), options, (*written.files, *others)))

    def _update_list_of_cases(self, index: Index) -> None:
        def stamp() -> str:
            files = (stamp_of(str(self.out / name)) for name in ("cases", LIST_OF_CASES))
            return ascii((__version__, self.names, *files))

        if not index.is_done(stamp()):
            from calcspot.reports.html import write_index

            write_index(self.out, _pages(index), names=self.names)
            index.set_done(stamp())

    def _write(self, indexed: IndexedStudy) -> _Written:
        files, problem, copies = [], None, ExitStack()
        compared = {each.prior_image for each in indexed.study.comparisons if each.prior_image}
        records = indexed.records | {name: indexed.prior_records[name] for name in compared}
        sources = {name: Input(name, record.location, urls=self.urls) for name, record in records.items()}
        analysed = {result.image for result in indexed.study.results if result.findings}
        paths: dict[str, Path] = {}
        try:
            for name, source in sources.items():
                paths[name] = _on_disk(source, copies, needed=name in analysed)
            study = replace(
                read_study(self.out, indexed.records, whole=analysed),
                unread_beside=indexed.study.unread_beside,
                prior=indexed.study.prior and read_study(self.out, indexed.prior_records, whole=compared),
                comparisons=indexed.study.comparisons,
            )
            if "html" in self.formats:
                from calcspot.reports.html import write_html

                files.append(write_html(self.out, study, paths, self.model, names=self.names))
            if set(self.formats) & set(DICOM_FORMATS):
                from calcspot.reports.dicom import save_reports

                saved = save_reports(
                    study, paths, self.out / DICOM_FOLDER / _folder_name(study), self.formats, self.model, self.dicom
                )
                files += saved.paths
                problem = f"{study.results[0].image}: {'; '.join(saved.problems)}" if saved.problems else None
        except InputError as error:
            problem = str(error)
        except OSError:
            raise
        except Exception as error:  # one odd study must not end a batch
            problem = _failure(indexed.study, error)
        finally:
            copies.close()
        for name, path in paths.items():
            problem = problem and problem.replace(str(path), sources[name].location)
        return _Written([file.relative_to(self.out).as_posix() for file in files], problem)


def _on_disk(source: Input, copies: ExitStack, *, needed: bool) -> Path:
    """A file that was refused may be past fetching, as in a damaged zip. The report then says what the result does."""
    try:
        return copies.enter_context(source.on_disk())
    except InputError:
        if needed:
            raise
        return Path(source.location)


def _pages(index: Index) -> Iterator[tuple[Study, str]]:
    """Each study that has a page, with the page's name."""
    for indexed in indexed_studies(index, only=index.reported_studies()):
        for file in index.reports(indexed.study.id).files:
            if format_of(file) == "html":
                yield indexed.study, file


def _failure(study: Study, error: Exception) -> str:
    return f"{study.results[0].image}: the reports of its study failed ({type(error).__name__}: {error})"


def _folder_name(study: Study) -> str:
    """The study's UID if it is safe in a path, then part of its id, as anonymisers can repeat a UID."""
    uid = study.header.study_uid or ""
    return f"{uid}-{study.id[:8]}" if re.fullmatch(r"[0-9][0-9.]{0,63}", uid) else study.id
