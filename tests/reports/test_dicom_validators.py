"""The reports before dciodvfy, DCMTK and PixelMed."""

import pytest
from helpers.dicom_files import make_dataset, make_raw_dataset, save, write_dicom
from helpers.dicom_validators import dciodvfy_faults, dcmtk_faults, pixelmed_faults
from helpers.made_reports import reports_of, two_views, write_reports
from helpers.made_results import MODEL, analysed, cluster_at, refused
from helpers.report_content import items
from pydicom import dcmread

from calcspot import load_model
from calcspot.reports.dicom import FORMATS
from calcspot.simulation.dicom_image import code_item
from calcspot.workflows.detect import analyse


def made_reports(folder):
    """Every format for every outcome, each replacing an earlier report."""
    # dcmpschk reads every name as Latin-1, and so rejects most other scripts, in any file.
    names = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": "Müller^Zoë", "StudyInstanceUID": "1.2.3"}
    left = make_dataset(**names, ContentDate="20200131", ContentTime="101112.5")
    left.ViewCodeSequence[0].ViewModifierCodeSequence = [code_item("R-102D6", "Magnification", "SNM3")]
    left = save(left, folder / "left.dcm")
    synthetic = write_dicom(folder / "synthetic.dcm", None, 0.1, "R", **names)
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
        "faint partner": two_views(folder / "in/faint", partner_score=0.45),
        "one breast": [analysed(left), refused(synthetic, "this is a synthetic 2-D image", unsupported=True)],
        "odd name": [analysed(write_dicom(folder / "odd.dcm", PatientName="Doe\\Jane"))],
        "no name": [analysed(write_dicom(folder / "nameless.dcm", PatientName=None))],
    }
    earlier = [file.reference for file in reports_of([analysed(left)], FORMATS)]
    for outcome, images in studies.items():
        (folder / outcome).mkdir()
        for name, _, content in reports_of(images, FORMATS, replaces=earlier):
            (folder / outcome / name).write_bytes(content)
    return sorted(folder.glob("*/*.dcm"))


def real_reports(shared, folder):
    """GH133.dcm as a bundled model sees it, and with a cluster whatever the model."""
    path, model = shared / "data/dicom/GH133.dcm", load_model()
    result = analyse(path, model)
    assert result.status == "analysed"
    marked = analysed(path, cluster_at(1800, 1500), spacing_mm=result.spacing_mm)
    return write_reports([(path, result)], folder / "found", FORMATS, model) + write_reports(
        [marked], folder / "marked", FORMATS, MODEL
    )


def spoil(path, folder):
    """A copy of a CAD report with a fault for each validator."""
    report = dcmread(path)
    del report.CurrentRequestedProcedureEvidenceSequence
    items(report, "111010")[0].RelationshipType = "HAS ACQ CONTEXT"
    report.save_as(folder / "sr.dcm")
    return folder / "sr.dcm"


@pytest.mark.parametrize("faults", [dciodvfy_faults, dcmtk_faults])
def test_every_format_and_outcome_passes(tmp_path, faults):
    paths = made_reports(tmp_path)
    assert len(paths) == 55
    assert {path: found for path in paths if (found := faults(path))} == {}
    assert faults(spoil(tmp_path / "findings/sr.dcm", tmp_path))


def test_the_reports_of_a_real_image_pass(shared, tmp_path):
    paths = real_reports(shared, tmp_path)
    assert len(paths) == 10
    assert {path: found for path in paths if (found := dciodvfy_faults(path) + dcmtk_faults(path))} == {}
    documents = [path for path in paths if path.stem in ("sr", "tid1500")]
    assert pixelmed_faults(documents, tmp_path) == [[]] * 4


def test_the_structured_reports_follow_their_templates(tmp_path):
    documents = [path for path in made_reports(tmp_path) if path.stem in ("sr", "tid1500")]
    documents = [path for path in documents if "name" not in path.parent.name]  # names are no part of a template
    *faults, planted = pixelmed_faults([*documents, spoil(tmp_path / "findings/sr.dcm", tmp_path)], tmp_path)
    assert faults == [[]] * 14
    assert planted
