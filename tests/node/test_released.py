"""The configurations and folders that calcspot 0.1.0 and 0.2.0 wrote.

Study 1.2.1 was delivered and deleted. The two reports of 1.2.2 are waiting. 1.2.3 is open, with an analysed image, a
raw one and a synthetic one. In 0.1.0's folder, 1.2.4 is open too, and holds images of two patients.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers.report_content import clusters, listed
from helpers.running_node import Destination, Node
from pydicom import dcmread, uid

from calcspot.node.arrivals import read_arrival
from calcspot.node.config import read_config
from calcspot.node.database import connect

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(params=["0.1.0", "0.2.0"])
def folder(request, tmp_path):
    return shutil.copytree(RELEASED / request.param / "node", tmp_path / request.param)


def test_the_configuration_opens_with_the_same_values(folder):
    config = read_config(folder / "node.toml")
    assert (config.listen.ae_title, config.listen.host, config.listen.port) == ("CALCSPOT", "127.0.0.1", 11112)
    assert [(sender.ae_title, str(sender.address)) for sender in config.senders] == [("PACS", "127.0.0.1/32")]
    assert (config.analysis.formats, config.analysis.quiet_seconds, config.analysis.jobs) == (["sr"], 60, 2)
    assert (config.storage.folder, config.storage.keep_hours, config.destination) == (folder / "spool", 24, None)


def test_the_status_is_read_before_a_node_has_started_there(folder):
    status = Node(folder).status()
    more = int(folder.name == "0.1.0")
    assert status["studies"] == {"in_progress": 1 + more, "reported": 2, "without_mammograms": 0}
    assert list(status["images"].values()) == [5 + 2 * more, 3 + 2 * more, 0, 1, 4 + 2 * more]
    assert status["reports"] == {"waiting": 2, "delivered": 1, "kept": 0}


def test_the_upgraded_queue_has_the_tables_of_a_new_one_and_all_its_rows(folder):
    def layout(database):
        parts = database.execute("SELECT name, type, sql FROM sqlite_master").fetchall()
        return {
            name: [tuple(column) for column in database.execute(f"PRAGMA table_info({name})")]
            if kind == "table"
            else sql
            for name, kind, sql in parts
        }

    before = Node(folder).status()
    with closing(connect(folder / "spool/queue.sqlite")) as old, closing(connect(folder / "new.sqlite")) as new:
        assert layout(old) == layout(new)
    assert all(Node(folder).status()[table] == before[table] for table in ("studies", "images", "reports"))


def test_the_hash_under_which_a_study_is_filed_does_not_change():
    """The queue stores it. With another, a late image would start a second study, unless the format is migrated."""
    assert read_arrival(RELEASED / "0.1.0/node/spool/studies/1.2.2/1.2.2.1.dcm").study_id == "f2c3c3fe9ead738a023c"


@pytest.mark.parametrize("folder", ["0.1.0"], indirect=True)
def test_a_report_that_two_patients_shared_is_replaced(folder):
    with closing(sqlite3.connect(folder / "spool/queue.sqlite")) as database, database:
        database.execute("UPDATE studies SET closed = 1e12, revision = 1 WHERE uid = '1.2.4'")
        database.execute("UPDATE images SET reported = 1 WHERE study = '1.2.4'")
        database.execute(
            "INSERT INTO reports VALUES ('9.1', '9', ?, '1.2.4', 1, 'sr.dcm', 'delivered', 0, 0, 0, NULL)",
            [uid.MammographyCADSRStorage],
        )
    with Destination() as destination, Node(folder, destination=destination.table) as node:
        node.settle()
    replaced = {each.PatientID: listed(each, "PredecessorDocumentsSequence") for each in destination.reports("1.2.4")}
    assert replaced == {"P1": {"9.1"}, "P2": set()}


def test_waiting_reports_are_delivered_unchanged_and_open_studies_are_finished(folder):
    waiting = [dcmread(path) for path in (folder / "spool/studies/1.2.2/reports").iterdir()]
    with Destination() as destination, Node(folder, destination=destination.table) as node:
        assert node.send(dcmread(folder / "spool/studies/1.2.2/1.2.2.1.dcm")) == [0]
        status = node.settle()

    assert (status["problems"], status["images"]["received"]) == ([], 7 if folder.name == "0.1.0" else 5)
    each_patient = {report.PatientID: listed(report) for report in destination.reports("1.2.4")}
    assert each_patient == ({"P1": {"1.2.4.1"}, "P2": {"1.2.4.2"}} if folder.name == "0.1.0" else {})
    delivered = [report for report in destination.offered if report.StudyInstanceUID == "1.2.2"]
    assert len(delivered) == 2
    assert all(report in delivered for report in waiting)
    (report,) = destination.reports("1.2.3")
    assert listed(report) == {"1.2.3.1", "1.2.3.2"}
    assert clusters(report)
    assert destination.reports("1.2.1") == []
