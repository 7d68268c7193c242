"""Studies through a running node."""

import itertools
import json
import socket
import subprocess
import sys
from contextlib import suppress

import pytest
from helpers.dicom_files import change, made_from, make_dataset, make_raw_dataset, plain_breast, save
from helpers.report_content import items, listed, summary, value
from helpers.running_node import LOOPBACK, Node, wait_for
from pydicom import dcmread, uid
from pynetdicom import build_context
from pynetdicom.sop_class import Verification

NAME = "Zelenkova"
SUCCEEDED, PARTLY, FAILED = "111222", "111223", "111224"

# Stands in for decoders that a damaged stream crashes or hangs.
FRAIL_DECODERS = """
import os, signal, time, imagecodecs
imagecodecs.jpegls_decode = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
imagecodecs.jpeg2k_decode = lambda *_, **__: time.sleep(30)
"""


@pytest.fixture(scope="module")
def node(tmp_path_factory, destination):
    folder = tmp_path_factory.mktemp("node")
    (folder / "sitecustomize.py").write_text(FRAIL_DECODERS)
    senders = [
        {"ae_title": "PACS", "address": LOOPBACK},
        {"ae_title": "ELSEWHERE", "address": "127.0.0.8/31"},
        {"ae_title": "NAMED", "address": "localhost"},
    ]
    with Node(
        folder,
        {"PYTHONPATH": str(folder)},
        senders=senders,
        destination=destination.table | {"host": "localhost", "first_retry_seconds": 0.2},
        analysis={"formats": ["sr", "gsps"], "quiet_seconds": 1},
    ) as node:
        yield node
        assert NAME not in node.log
        assert "Traceback" not in node.log


_SEEDS = itertools.count(1)


def view(study, *arguments, **attributes):
    """An image with pixels of its own."""
    pixels = plain_breast(seed=next(_SEEDS))
    return make_dataset(pixels, 0.1, *arguments, StudyInstanceUID=study, **{"PatientName": NAME} | attributes)


def uids(*datasets):
    return {dataset.SOPInstanceUID for dataset in datasets}


@pytest.fixture
def study():
    return uid.generate_uid()


@pytest.mark.parametrize(
    ("calling", "called", "address", "answered"),
    [
        ("PACS", "CALCSPOT", LOOPBACK, True),
        ("ELSEWHERE", "CALCSPOT", "127.0.0.9", True),
        ("NAMED", "CALCSPOT", LOOPBACK, True),
        ("NAMED", "CALCSPOT", "127.0.0.9", False),
        ("STRANGER", "CALCSPOT", LOOPBACK, False),
        ("PACS", "OTHER", LOOPBACK, False),
        ("ELSEWHERE", "CALCSPOT", LOOPBACK, False),
        ("PACS", "CALCSPOT", "127.0.0.2", False),
    ],
)
def test_only_a_listed_title_at_its_own_address_is_answered(node, calling, called, address, answered):
    with node.association([build_context(Verification)], calling, called, bind_address=(address, 0)) as association:
        assert association.is_established == answered
        assert association.send_c_echo().Status == 0 if answered else association.is_rejected or address in node.log


def test_a_monitor_that_only_connects_uses_up_no_association(node):
    for _ in range(15):
        socket.create_connection((LOOPBACK, node.port)).close()
    with node.association([build_context(Verification)]) as association:
        assert association.is_established


def test_a_study_is_on_disk_when_acknowledged_and_gets_one_report(node, destination, study):
    views = [view(study, side, name) for side in "RL" for name in ("CC", "MLO")]
    for image in views:
        assert node.send(image) == [0]
        assert dcmread(node.spool / "studies" / study / f"{image.SOPInstanceUID}.dcm").PixelData == image.PixelData
    node.settle()

    (report,) = destination.reports(study)
    assert (listed(report), summary(report)[1], report.PatientName) == (uids(*views), SUCCEEDED, NAME)
    assert len(destination.reports(study, uid.GrayscaleSoftcopyPresentationStateStorage)) == 1


def test_only_a_late_mammogram_gives_a_new_report_and_it_names_the_old(node, destination, study):
    raw = make_raw_dataset(StudyInstanceUID=study, PatientName=NAME)
    first, late = make_dataset(**made_from(raw), PatientName=NAME), view(study)
    node.send(first)
    before = node.settle()
    (old,) = destination.reports(study)

    assert node.send(first, old, raw, view(study, NumberOfFrames=2)) == [0] * 4
    assert node.settle()["images"]["received"] == before["images"]["received"] + 2
    assert destination.reports(study) == [old]

    node.send(late)
    node.settle()
    _, new = destination.reports(study)
    assert (listed(new), listed(new, "PredecessorDocumentsSequence")) == (uids(first, late), uids(old))


def test_one_of_each_pair_is_analysed_and_other_objects_leave_the_study_whole(node, destination, study):
    raw, lone_raw = (make_raw_dataset(plain_breast(seed=n), StudyInstanceUID=study, PatientName=NAME) for n in (0, 1))
    shown = make_dataset(**made_from(raw), PatientName=NAME)
    others = [
        view(study, SOPClassUID=uid.BreastTomosynthesisImageStorage),
        view(study, SeriesDescription="L CC Stereo Projection"),
        view(study, SOPClassUID=uid.XRayRadiationDoseSRStorage, PixelData=None),
        view(study, SOPClassUID="1.2.826.0.1.3680043.8.498.1"),
    ]
    before = node.settle()["images"]
    assert node.send(raw, lone_raw, *others, shown) == [0] * 7
    after = node.settle()["images"]

    (report,) = destination.reports(study)
    assert (listed(report), summary(report)[1]) == (uids(shown, lone_raw), SUCCEEDED)
    assert (after["analysed"] - before["analysed"], after["set_aside"] - before["set_aside"]) == (2, 4)


def test_a_study_of_volumes_gets_one_report_that_says_why_until_a_mammogram_replaces_it(node, destination, study):
    for image in (view(study, NumberOfFrames=2), view(study, NumberOfFrames=3), mammogram := view(study)):
        node.send(image)
        node.settle()
    first, second = destination.reports(study)
    assert (summary(first)[1], "tomosynthesis" in value(items(first, "111033")[0])) == (FAILED, True)
    assert (listed(second), listed(second, "PredecessorDocumentsSequence")) == (uids(mammogram), uids(first))


def test_a_study_of_another_modality_gets_no_report_and_is_counted(node, destination, study):
    before = node.settle()["studies"]["without_mammograms"]
    assert node.send(view(study, SOPClassUID=uid.CTImageStorage, Modality="CT")) == [0]
    node.settle()

    command = [sys.executable, "-m", "calcspot", "node", node.config, "--status"]
    assert f"{before + 1} without mammograms" in subprocess.check_output(command, text=True)
    assert json.loads(subprocess.check_output([*command, "--json"]))["running"]
    assert destination.reports(study) == []


def test_a_bad_image_or_a_crashed_decoder_gives_a_failure_report_and_the_node_goes_on(node, destination, study):
    cut, other = view(study), uid.generate_uid()
    change(cut, PixelData=cut.PixelData[:1000])
    assert node.send(cut, view(other, syntax=uid.JPEGLSLossless), view(other)) == [0] * 3
    node.settle()

    (failed,), (partial,) = destination.reports(study), destination.reports(other)
    assert (summary(failed), listed(failed)) == (("111245", FAILED), uids(cut))
    assert str(node.spool) not in value(items(failed, "111033")[0])
    assert summary(partial)[1] == PARTLY
    assert "crashed" in value(items(partial, "111033")[0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("keyword", ["StudyInstanceUID", "SOPInstanceUID"])
@pytest.mark.parametrize("bad", ["../../escaped", "..", "1.2/3", "1..2"])
def test_an_invalid_uid_is_refused_and_makes_no_path(node, study, keyword, bad):
    node.settle()
    before = set(node.spool.parent.rglob("*"))
    assert node.send(change(view(study), **{keyword: bad})) == [0xC000]
    assert set(node.spool.parent.rglob("*")) == before


def test_an_object_of_another_class_than_announced_is_refused(node, study, tmp_path, monkeypatch):
    path = save(view(study), tmp_path / "image.dcm")
    path.write_bytes(path.read_bytes().replace(b"5.1.4.1.1.1.2", b"5.1.4.1.1.1.1", 1))
    monkeypatch.setattr("pynetdicom._config.STORE_SEND_CHUNKED_DATASET", True)
    context = build_context(uid.DigitalXRayImageStorageForPresentation, dcmread(path).file_meta.TransferSyntaxUID)
    with node.association([context]) as association:
        assert association.send_c_store(path).Status == 0xA900


def test_a_lossless_syntax_is_chosen_over_a_lossy_one_offered_first(node):
    offered = [uid.JPEGExtended12Bit, uid.JPEGLosslessSV1, uid.ImplicitVRLittleEndian]
    with node.association([build_context(uid.DigitalMammographyXRayImageStorageForPresentation, offered)]) as link:
        assert link.accepted_contexts[0].transfer_syntax == [uid.JPEGLosslessSV1]


def test_a_report_is_sent_again_with_its_uid_until_it_is_taken(node, destination, study):
    node.settle()
    destination.answers = [0xA700, 0, "abort", 0xB000]  # the second goes to the presentation state
    node.send(view(study))
    node.settle()
    reports = destination.reports(study)
    assert len(reports) == 3
    assert reports[0] == reports[1] == reports[2]


def test_a_hung_decoder_gives_a_failure_report_and_delivered_images_are_deleted(tmp_path, destination, study):
    (tmp_path / "sitecustomize.py").write_text(FRAIL_DECODERS)
    tables = {"destination": destination.table, "analysis": {"timeout_seconds": 3}, "storage": {"keep_hours": 0}}
    with Node(tmp_path, {"PYTHONPATH": str(tmp_path)}, **tables) as node:
        node.send(view(study, syntax=uid.JPEG2000Lossless))
        node.settle()
        assert "did not finish" in value(items(destination.reports(study)[0], "111033")[0])
        wait_for(lambda: not list((node.spool / "studies").iterdir()))

        with node.association([build_context(Verification)]), socket.create_connection((LOOPBACK, node.port)):
            node.process.terminate()
            assert node.process.wait(30) == 0
    assert node.status()["problems"] == ["the node is not running"]


def test_a_low_disk_refuses_images_and_a_stalled_sender_loses_its_place(tmp_path, study):
    with Node(tmp_path, storage={"min_free_gb": 1e9}, listen={"timeout_seconds": 2}) as node:
        assert node.send(view(study)) == [0xA700]
        assert node.status()["problems"] == ["the disk is low, so new images are refused"]
        assert not list(node.spool.rglob("*.dcm"))

        with socket.create_connection((LOOPBACK, node.port), timeout=30) as stalled:
            stalled.sendall(b"\x01\x00\x00")  # half the start of an association request
            with suppress(ConnectionResetError):
                assert stalled.recv(100) == b""
