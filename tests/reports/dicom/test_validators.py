"""The reports before dciodvfy, DCMTK and PixelMed."""

import re

import pytest
from helpers.dicom_files import make_dataset, make_raw_dataset, save, write_dicom
from helpers.dicom_validators import dciodvfy_faults, dcmtk_faults, pixelmed_faults
from helpers.made_reports import compared_reports, reports_of, two_views, write_reports
from helpers.made_results import analysed, cluster_at, refused
from helpers.report_content import items
from pydicom import dcmread

from calcspot.reports.formats import DICOM_FORMATS as FORMATS
from calcspot.simulation.dicom_image import code_item


def made_reports(folder):
    """Every format for every outcome, each replacing an earlier report."""
    # dcmpschk reads every name as Latin-1, and so rejects most other scripts, in any file.
    names = {
        "FrameOfReferenceUID": "1.9",
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientName": "Müller^Zoë",
        "StudyInstanceUID": "1.2.3",
    }
    left = make_dataset(**names, ContentDate="20200131", ContentTime="101112.5")
    left.ViewCodeSequence[0].ViewModifierCodeSequence = [code_item("R-102D6", "Magnification", "SNM3")]
    left = save(left, folder / "left.dcm")
    biopsy = write_dicom(folder / "biopsy.dcm", None, 0.1, "R", **names)
    right = save(make_raw_dataset(None, 0.1, "R", "MLO", **names), folder / "right.dcm")
    unknown = dict.fromkeys(["ImageLaterality", "ViewCodeSequence", "ViewPosition", "PatientOrientation"])
    bare = write_dicom(folder / "bare.dcm", **names | unknown)
    studies = {
        "findings": [
            analysed(left, cluster_at(30, 60), cluster_at(40, 90, 0.3), warnings=("lossy",)),
            analysed(right, cluster_at(30, 60)),
        ],
        "none": [analysed(bare)],
        "partly": [refused(left), analysed(right, cluster_at(1, 1))],
        "failed": [refused(left)],
        "lesions": two_views(folder),
        "faint partner": two_views(folder / "in/faint", partner_score=0.55),
        "one breast": [analysed(left), refused(biopsy, "this is a biopsy image", unsupported=True)],
        "odd name": [analysed(write_dicom(folder / "odd.dcm", PatientName="Doe\\Jane"))],
        "no name": [analysed(write_dicom(folder / "nameless.dcm", PatientName=None))],
    }
    earlier = [file.reference for file in reports_of([analysed(left)], FORMATS)]
    made = {
        outcome: reports_of(images, FORMATS, replaces=earlier, optional_marks=outcome in ("findings", "faint partner"))
        for outcome, images in studies.items()
    }
    made["empty mask"] = reports_of(studies["failed"], ["seg"])
    made["older codes"] = reports_of(studies["lesions"], ["sr", "tid1500", "seg"], codes="srt")
    for change, views in (("new", 2), ("increased", 1)):
        made[change] = compared_reports(folder / "in" / change, change, ["sr"], views)
    for outcome, files in made.items():
        (folder / outcome).mkdir()
        for name, _, content in files:
            (folder / outcome / name).write_bytes(content)
    return sorted(folder.glob("*/*.dcm"))


def real_reports(shared, folder):
    """GH133.dcm, whose header has a real scanner's oddities, with a cluster."""
    marked = analysed(shared / "data/dicom/GH133.dcm", cluster_at(1800, 1500), spacing_mm=(0.0941, 0.0941))
    return write_reports([marked], folder / "marked", FORMATS)


def spoil(path, folder):
    """A copy of a CAD report with a fault for each validator."""
    report = dcmread(path)
    del report.CurrentRequestedProcedureEvidenceSequence
    items(report, "111010")[0].RelationshipType = "HAS ACQ CONTEXT"
    report.save_as(folder / "sr.dcm")
    return folder / "sr.dcm"


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return made_reports(tmp_path_factory.mktemp("reports"))


@pytest.fixture
def spoilt(paths, tmp_path):
    return spoil(next(path for path in paths if path.match("findings/sr.dcm")), tmp_path)


@pytest.mark.parametrize("faults", [dciodvfy_faults, dcmtk_faults])
def test_every_format_and_outcome_passes(paths, spoilt, faults):
    assert len(paths) > 50
    assert {path: found for path in paths if (found := faults(path))} == {}
    assert faults(spoilt)


def test_the_reports_of_a_real_image_pass(shared, tmp_path):
    paths = real_reports(shared, tmp_path)
    assert len(paths) == 5
    assert {path: found for path in paths if (found := dciodvfy_faults(path) + dcmtk_faults(path))} == {}


def test_the_structured_reports_follow_their_templates(paths, spoilt, tmp_path):
    # PixelMed is slow, so it sees each shape of report once. Its templates know only the present codes.
    outcomes = {"sr": "findings|partly|failed|faint partner|new|increased", "tid1500-1": "none|lesions"}
    documents = [path for path in paths if re.fullmatch(outcomes.get(path.stem, ""), path.parent.name)]
    *faults, planted = pixelmed_faults([*documents, spoilt], tmp_path)
    assert faults == [[]] * 8
    assert planted
