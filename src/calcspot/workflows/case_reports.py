"""The reports that cover a whole case: HTML pages and DICOM objects."""

import hashlib
import re
from collections.abc import Callable, Collection, Container, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from calcspot.errors import InputError
from calcspot.progress import Progress
from calcspot.reports.formats import CASE_FORMATS, DICOM_FORMATS
from calcspot.storage.index import Entry, Index
from calcspot.storage.model_file import Model
from calcspot.storage.results import DICOM_FOLDER, Result, read_result, result_path
from calcspot.workflows.workers import Pool, WorkerError


class _Case(NamedTuple):
    id: str
    entries: Sequence[Entry]


@dataclass(frozen=True)
class CaseReports:
    """The reports wanted in a results folder. `names` shows patients' names in the HTML pages."""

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
        """Write those that the cases of `images` lack or that are out of date, and say which could not be made."""
        wanted = sorted(set(self.formats) & set(CASE_FORMATS))
        if not wanted:
            return []
        own = {case_id for case_id, case in index.cases() if any(entry.result.image in images for entry in case)}
        stale = {}
        for case_id, hashes, made_from, files in index.case_states():
            state = hashlib.sha256(f"{wanted} {self.names} {hashes}".encode()).hexdigest()
            if case_id in own and (state != made_from or not all((self.out / file).is_file() for file in files)):
                stale[case_id] = state
        problems = []
        if stale:
            with workers(calls=len(stale)) as pool:
                cases = (_Case(case_id, index.case(case_id)) for case_id in stale)
                progress("Writing reports", 0, len(stale))
                for done, (case, made) in enumerate(pool.attempts(self._write, cases, timeout_s=timeout_s), 1):
                    files, problem = ([], _no_report(case, made)) if isinstance(made, WorkerError) else made
                    index.add_reports(case.id, "" if problem else stale[case.id], files)
                    problems += [problem] if problem else []
                    progress("Writing reports", done, len(stale))
        if "html" in wanted:
            from calcspot.reports.html import write_index

            paged = {case_id for case_id, *_, files in index.case_states() if files and files[0].endswith(".html")}
            write_index(self.out, ([entry.result for entry in case] for key, case in index.cases() if key in paged))
        return sorted(problems)

    def _write(self, case: _Case) -> tuple[list[str], str | None]:
        """The files written, and what kept the rest from being."""
        files, problem = [], None
        try:
            images = [(Path(entry.location), self._whole(entry)) for entry in case.entries]
            if "html" in self.formats:
                from calcspot.reports.html import write_html

                files.append(write_html(self.out, [(result, path) for path, result in images], names=self.names))
            if set(self.formats) & set(DICOM_FORMATS):
                from calcspot.reports.dicom import write_study_reports

                files += write_study_reports(
                    images, self.out / DICOM_FOLDER / _folder_name(case), self.formats, self.model
                )
        except InputError as error:
            problem = str(error)
        except OSError:
            raise
        except Exception as error:  # one odd case must not end a batch
            problem = _no_report(case, error)
        return [file.relative_to(self.out).as_posix() for file in files], problem

    def _whole(self, entry: Entry) -> Result:
        return read_result(result_path(self.out, entry.result.image)) if entry.result.findings else entry.result


def _no_report(case: _Case, error: Exception) -> str:
    return f"{case.entries[0].result.image}: the reports of its case failed ({type(error).__name__}: {error})"


def _folder_name(case: _Case) -> str:
    """The study's UID if it is safe in a path, then part of the case's id, as anonymisers can repeat a UID."""
    uid = case.entries[0].result.header.study_uid or ""
    return f"{uid}-{case.id[:8]}" if re.fullmatch(r"[0-9][0-9.]{0,63}", uid) else case.id
