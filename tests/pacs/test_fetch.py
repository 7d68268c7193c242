"""`calcspot fetch`: against Orthanc, and against PACSs that misbehave."""

from contextlib import suppress
from datetime import date, datetime, timedelta
from unittest.mock import patch

import pytest
from helpers.dicom_files import make_dataset
from helpers.orthanc import run_isolated
from hypothesis import given
from hypothesis import strategies as st

from calcspot import InputError
from calcspot.pacs.connection import Matches, PacsAccessError, PacsError
from calcspot.pacs.fetch import fetch, read_accessions
from calcspot.pacs.search import DateSearch, windows
from calcspot.reports.dicom.objects import item
from calcspot.simulation.dicom_image import encoded

START = datetime(2024, 1, 1)
DAYS = date(2024, 1, 1), date(2024, 2, 15)


class MadePacs:
    """Holds datasets, answers with only the `known` keys, and cuts every list of studies at `limit` in silence."""

    def __init__(self, images, limit=None, known=("Modality",), faults=()):
        self.images, self.limit, self.known, self.faults, self.retrieved = images, limit, known, dict(faults), []

    def find(self, level, matching, returning):
        uid = {"STUDY": "StudyInstanceUID", "SERIES": "SeriesInstanceUID", "IMAGE": "SOPInstanceUID"}[level]
        found = {image.get(uid): image for image in self.images if self._matches(image, matching)}.values()
        rows = [item(**{key: image.get(key) for key in (uid, *self.known) if key in returning}) for image in found]
        return Matches(rows[: self.limit])

    @staticmethod
    def _matches(image, matching):
        ranges = {key: wanted.split("-") for key, wanted in matching.items() if image.get(key)}
        return all(ends[0] <= image.get(key) <= ends[-1] for key, ends in ranges.items())

    def retrieve(self, study, series, uid):
        self.retrieved.append(uid)
        if study in self.faults:
            raise self.faults[study]
        return encoded(next(image for image in self.images if image.SOPInstanceUID == uid))

    def close(self):
        pass

    def fetch(self, out):
        with patch("calcspot.pacs.fetch.open_pacs", return_value=self):
            entries = fetch(None, out, dates=DAYS, pause_s=0)
        return {entry.study_uid or entry.study_date: entry.status for entry in entries}


def image(study, **attributes):
    return make_dataset(StudyInstanceUID=study, StudyDate="20240105", **attributes)


def test_orthanc_gives_every_mammogram_by_each_protocol_and_through_outages(tmp_path):
    assert "every mammogram was fetched" in run_isolated("helpers.fetch_trial", tmp_path)


@given(st.sets(st.integers(0, 46 * 1440 - 1) | st.integers(1400, 1500), max_size=25), st.integers(2, 9))
def test_a_silent_limit_on_results_loses_no_study(minutes, limit):
    moments = {f"1.{minute}": START + timedelta(minutes=minute, seconds=59) for minute in minutes}
    studies = [
        {"StudyInstanceUID": uid, "StudyDate": f"{at:%Y%m%d}", "StudyTime": f"{at:%H%M%S}.5"}
        for uid, at in moments.items()
    ]
    search = DateSearch(MadePacs(studies, limit))
    assert {exam.uid for window in windows(*DAYS) for exam in search.exams(window)} == moments.keys()
    assert search.doubtful_days == []


@pytest.mark.parametrize("time", ["120000", None])
def test_a_day_whose_list_cannot_be_had_whole_is_in_the_account(tmp_path, time):
    crowded = [image(f"1.{number}", StudyTime=time) for number in range(4)]
    later = make_dataset(StudyInstanceUID="1.9", StudyDate="20240120")
    assert "incomplete" not in MadePacs([*crowded, later]).fetch(tmp_path).values()
    assert MadePacs([*crowded, later], limit=3).fetch(tmp_path)["2024-01-05"] == "incomplete"


def test_a_volume_that_the_query_did_not_reveal_is_not_kept_nor_fetched_twice(tmp_path):
    pacs = MadePacs([image("1.1"), image("1.1", NumberOfFrames=2), image("1.2", NumberOfFrames=2)])
    assert pacs.fetch(tmp_path) == pacs.fetch(tmp_path) == {"1.1": "fetched", "1.2": "no mammograms"}
    assert (len(pacs.retrieved), len(list(tmp_path.rglob("*.dcm")))) == (3, 1)


@pytest.mark.filterwarnings("ignore")
def test_a_study_that_fails_keeps_back_no_other_and_a_bad_uid_makes_no_path(tmp_path):
    faults = {"1.1": PacsError("it answered HTTP 500"), "1.2": PacsAccessError("it refused access")}
    pacs = MadePacs([image(uid) for uid in ("1.1", "1.2", "../1.3", "1.4")], faults=faults)
    assert pacs.fetch(tmp_path / "out") == {"1.1": "failed", "1.2": "failed", "../1.3": "failed", "1.4": "fetched"}
    assert [path.parent for path in tmp_path.rglob("*.dcm")] == [tmp_path / "out/1.4"]
    assert "1 image missing: it answered HTTP 500" in (tmp_path / "out/fetch.csv").read_text()


def test_an_interrupted_run_leaves_its_account(tmp_path):
    with suppress(KeyboardInterrupt):
        MadePacs([image("1.1"), image("1.2")], faults={"1.2": KeyboardInterrupt()}).fetch(tmp_path)
    assert [line.split(",")[4] for line in (tmp_path / "fetch.csv").read_text().splitlines()] == [
        "status",
        "fetched",
        "not tried",
    ]


@pytest.mark.parametrize(
    "text", ["007\nA-2\n", "\ufeff007\r\n\r\n A-2 \r\n007", "List\nname;Accession Number\nx;007\ny;\nz;A-2\n"]
)
def test_accession_numbers_are_read_from_a_list_or_a_table(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    assert read_accessions(str(tmp_path / "list.csv")) == read_accessions("007, A-2") == ["007", "A-2"]


def test_a_table_without_the_column_is_no_list_of_numbers(tmp_path):
    (tmp_path / "list.csv").write_text("name,id\nDoe,1\n")
    with pytest.raises(InputError, match="accession_number"):
        read_accessions(str(tmp_path / "list.csv"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["http://127.0.0.1"], "either --dates"),
        (["http://127.0.0.1", "--dates", "01/02/2024"], "FIRST:LAST"),
        (["http://127.0.0.1", "--dates", "2024-02-01:2024-01-01"], "earlier day first"),
        (["http://127.0.0.1", "--accessions", "A*"], "give each in full"),
        (["http://127.0.0.1", "--accessions", "1.2E+11"], "format the column as text"),
        (["http://127.0.0.1", "--accessions", "absent.csv"], "absent.csv"),
        (["http://me:hunter2@127.0.0.1", "--dates", "20240101"], "CALCSPOT_PACS_PASSWORD"),
        (["http://127.0.0.1/web?token=hunter2", "--dates", "20240101"], "CALCSPOT_PACS_TOKEN"),
        (["dicom://127.0.0.1:104", "--dates", "20240101"], "dicom://TITLE@HOST:PORT"),
        (["http://127.0.0.1", "--dates", "20240101", "--move-port", "104"], "only with dicom://"),
    ],
)
def test_a_wrong_call_gets_its_remedy_before_any_request(calcspot, monkeypatch, tmp_path, arguments, message):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it made a request"))
    status, _, error = calcspot("fetch", *arguments, "--out", "out")
    assert (status, message in error, "hunter2" in error) == (2, True, False)
    assert not (tmp_path / "out").exists()
