"""What a running node makes of repeated UIDs, odd headers and slow senders."""

import itertools
import sqlite3
import time
from contextlib import closing
from copy import deepcopy

import pytest
from helpers.dicom_files import change, made_from, make_dataset, make_raw_dataset, plain_breast, recode
from helpers.report_content import items, listed, summary, value
from helpers.running_node import Node, wait_for
from pydicom import uid
from pynetdicom import build_context, evt

from calcspot.reports.dicom import Reference
from calcspot.reports.dicom.study import hierarchy
from calcspot.simulation.dicom_image import code_item

SUCCEEDED, PARTLY, FAILED = "111222", "111223", "111224"
QUIET_S = 0.7

_SEEDS = itertools.count(1)


@pytest.fixture(scope="module")
def node(tmp_path_factory, destination):
    analysis = {"formats": ["sr", "gsps"], "quiet_seconds": QUIET_S, "spacing_mm": 0.1, "threshold": 0.123}
    with Node(tmp_path_factory.mktemp("node"), destination=destination.table, analysis=analysis) as node:
        yield node


@pytest.fixture
def study():
    return uid.generate_uid()


@pytest.fixture
def view(study):
    """Makes an image of the study, with pixels of its own."""
    return lambda *arguments, **attributes: make_dataset(
        plain_breast(seed=next(_SEEDS)), 0.1, *arguments, StudyInstanceUID=study, **attributes
    )


@pytest.fixture
def reports_after(node, destination, study):
    """Sends images, and gives the study's CAD reports once the node is idle."""

    def send(*images):
        assert node.send(*images) == [0] * len(images)
        node.settle()
        return destination.reports(study)

    return send


def words(report):
    return value(items(report, "111033")[0])


def cut_short(image):
    return change(deepcopy(image), PixelData=image.PixelData[:1000])


def test_two_patients_under_one_study_uid_get_a_report_each(view, reports_after):
    images = view(), view(PatientID="P2"), view(PatientName="Other^Woman")
    reports = reports_after(*images)
    assert {(report.PatientID, str(report.PatientName), *listed(report)) for report in reports} == {
        (image.PatientID, str(image.PatientName), image.SOPInstanceUID) for image in images
    }


def test_a_resend_after_the_patient_or_the_side_was_corrected_is_reported(view, reports_after):
    image = view()
    reports_after(image)
    assert value(items(reports_after(change(image, ImageLaterality="R"))[1], "111027")[0]) == "73056007"
    assert [report.PatientID for report in reports_after(change(image, PatientID="P9"))] == ["P1", "P1", "P9"]


def test_a_duplicate_is_known_by_its_pixels_and_other_pixels_are_never_dropped(view, reports_after):
    image = view()
    (first,) = reports_after(image)
    renamed = change(deepcopy(image), SOPInstanceUID=uid.generate_uid())
    assert reports_after(recode(deepcopy(image), uid.JPEGLSLossless), renamed) == [first]
    _, second = reports_after(view(SOPInstanceUID=image.SOPInstanceUID))
    assert "Images analysed: 2 of 2" in words(second)
    assert listed(second, "PredecessorDocumentsSequence") == {first.SOPInstanceUID}


def test_a_good_copy_takes_the_place_of_a_damaged_one_and_keeps_it(view, reports_after):
    image = view()
    reports_after(cut_short(image))
    reports_after(image)
    assert [summary(report)[1] for report in reports_after(cut_short(image))] == [FAILED, SUCCEEDED]


def test_the_raw_twin_of_a_damaged_image_is_used(study, reports_after):
    raw = make_raw_dataset(StudyInstanceUID=study)
    (report,) = reports_after(raw, cut_short(make_dataset(**made_from(raw))))
    assert (listed(report), summary(report)[1]) == ({raw.SOPInstanceUID}, SUCCEEDED)


def test_a_secondary_capture_is_analysed_with_the_configured_spacing_and_threshold(view, reports_after):
    capture = view(SOPClassUID=uid.SecondaryCaptureImageStorage, ConversionType="WSD", ImagerPixelSpacing=None)
    (report,) = reports_after(capture)
    assert (summary(report)[1], value(items(report, "111002")[0])) == (SUCCEEDED, "threshold=0.123")


def test_a_synthetic_view_is_analysed(view, reports_after):
    (report,) = reports_after(view("L"), view("R", SeriesDescription="R CC C-View"))
    assert summary(report)[1] == SUCCEEDED


def rejection_note(*images, title="113001"):
    note = make_dataset(SOPClassUID=uid.KeyObjectSelectionDocumentStorage, StudyInstanceUID=images[0].StudyInstanceUID)
    evidence = hierarchy(note.StudyInstanceUID, map(Reference.to, images))
    stated = {
        "CurrentRequestedProcedureEvidenceSequence": evidence,
        "ConceptNameCodeSequence": [code_item(title, "Title", "DCM")],
    }
    return change(note, Modality="KO", PixelData=None, **stated)


def test_a_rejected_image_is_not_reported_and_a_report_that_counted_it_is_replaced(view, reports_after):
    blurred, kept, wrong = view(), view(), view("R")
    (first,) = reports_after(blurred, kept, wrong, rejection_note(blurred), rejection_note(kept, title="113000"))
    assert listed(first) == {kept.SOPInstanceUID, wrong.SOPInstanceUID}

    _, second = reports_after(rejection_note(wrong, title="113037"))
    assert (listed(second), listed(second, "PredecessorDocumentsSequence")) == (
        {kept.SOPInstanceUID},
        {first.SOPInstanceUID},
    )

    reports_after(rejection_note(kept, title="113038"))
    _, _, last = reports_after(rejection_note(kept), view(NumberOfFrames=2))
    assert (summary(last)[1], "withdrawn by a rejection note" in words(last)) == (FAILED, True)


def test_a_breast_with_only_a_set_aside_view_is_named(view, reports_after):
    (report,) = reports_after(view("L"), view("R", NumberOfFrames=2))
    assert summary(report)[1] == PARTLY
    assert "The right breast was not examined." in words(report)


def test_a_name_with_a_backslash_gets_every_report(node, destination, study, view, reports_after):
    assert len(reports_after(view(PatientName="Doe\\Jane"))) == 1
    assert len(destination.reports(study, uid.GrayscaleSoftcopyPresentationStateStorage)) == 1
    assert node.status()["problems"] == []


def test_an_image_that_is_still_arriving_holds_its_own_study_open_and_no_other(node, destination, study, view):
    slow = make_dataset(plain_breast(1500, 1200), StudyInstanceUID=study)
    other, pdus = make_dataset(), itertools.count()

    def pause_after_the_header(_):
        if next(pdus) == 3:
            assert node.send(other) == [0]
            wait_for(lambda: destination.reports(other.StudyInstanceUID), timeout_s=20)
            time.sleep(QUIET_S)

    context = build_context(slow.SOPClassUID, slow.file_meta.TransferSyntaxUID)
    with node.association([context]) as link:
        assert link.send_c_store(view("R")).Status == 0
        link.bind(evt.EVT_PDU_SENT, pause_after_the_header)
        next(pdus)
        assert link.send_c_store(slow).Status == 0
        assert len(destination.reports(other.StudyInstanceUID)) == 1
    node.settle()
    (report,) = destination.reports(study)
    assert len(listed(report)) == 2


def test_a_queue_that_cannot_be_written_shows_in_the_status(node, view):
    with closing(sqlite3.connect(node.spool / "queue.sqlite")) as database:
        database.execute("CREATE TRIGGER broken BEFORE INSERT ON studies BEGIN SELECT RAISE(FAIL, 'broken'); END")
        assert node.send(view()) == [0xA700]
        assert node.status()["problems"] == ["new images are refused: the queue cannot be written (broken)"]
        database.execute("DROP TRIGGER broken")
    assert node.send(view()) == [0]
    assert node.status()["problems"] == []


def test_a_restart_keeps_each_mark_with_its_model_and_a_mended_spacing_is_used(tmp_path, destination, study, view):
    unsized = view("R", ImagerPixelSpacing=None)
    with Node(tmp_path, destination=destination.table) as node:
        node.send(view("L"), unsized)
        node.settle()
    (first,) = destination.reports(study)
    assert "analysis.spacing_mm" in words(first)
    assert "--spacing" not in words(first)

    with Node(tmp_path, destination=destination.table, analysis={"method": "wavelet", "spacing_mm": 0.1}) as node:
        node.send(unsized)
        node.settle()
    _, second = destination.reports(study)
    assert summary(second)[1] == SUCCEEDED
    assert [value(items(each, "111001")[0]) for each in items(second, "111022")] == [
        "calcspot network",
        "calcspot wavelet",
    ]


def test_the_status_names_a_report_that_could_not_be_made(tmp_path, destination, study, view):
    with Node(tmp_path, destination=destination.table, analysis={"formats": ["sr", "gsps"]}) as node:
        node.send(view(Rows=None))
        (problem,) = node.settle()["problems"]
    assert problem.endswith("gsps-1.dcm could not be made: the image's header does not state its size")
    assert summary(destination.reports(study)[0])[1] == FAILED
