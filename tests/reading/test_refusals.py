import numpy as np
import pytest
from helpers.dicom_files import change, make_dataset, save, write_dicom
from pydicom import uid
from pydicom.fileset import FileSet

from calcspot import read
from calcspot.errors import NotAnImageError
from calcspot.reading import read_header
from calcspot.reading.refusals import UnsupportedImageError, check_supported
from calcspot.simulation.dicom_image import code_item

CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage}


def modified_view(code):
    view = change(code_item("399162004", "cranio-caudal"), ViewModifierCodeSequence=[code_item(code, "modifier")])
    return {"ViewCodeSequence": [view]}


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"SOPClassUID": uid.BreastTomosynthesisImageStorage}, "tomosynthesis"),
        ({"SOPClassUID": uid.BreastProjectionXRayImageStorageForProcessing}, "tomosynthesis"),
        ({"NumberOfFrames": 15}, "15 frames"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "TOMO_PROJ"]}, "tomosynthesis"),
        ({"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]}, "synthetic"),
        ({"SeriesDescription": "R CC C-View"}, "synthetic"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "STEREO_MINUS"]}, "biopsy"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "POSTFIRE_PLUS"]}, "biopsy"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "POST_CONTRAST"]}, "contrast"),
        ({"ViewCodeSequence": [code_item("G-8310", "tissue specimen from breast", "SNM3")]}, "specimen"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "SPECIMEN"]}, "specimen"),
        ({"SOPClassUID": uid.CTImageStorage, "Modality": "CT"}, "another modality"),
        ({"SOPClassUID": uid.UltrasoundImageStorage}, "another modality"),
        (CAPTURE | {"Modality": "US"}, "another modality"),
        (CAPTURE | {"Modality": "OT", "BodyPartExamined": "CHEST"}, "CHEST"),
        ({"SOPClassUID": uid.ComputedRadiographyImageStorage, "Modality": "CR", "BodyPartExamined": None}, "body part"),
    ],
)
def test_other_kinds_of_image_are_refused_with_the_cause(tmp_path, attributes, cause):
    with pytest.raises(UnsupportedImageError, match=cause):
        check_supported(make_dataset(PixelData=None, **attributes))
    with pytest.raises(UnsupportedImageError, match=rf"scan\.dcm: .*{cause}"):
        read(write_dicom(tmp_path / "scan.dcm", **attributes))
    assert read_header(tmp_path / "scan.dcm").laterality == "L"


@pytest.mark.parametrize(
    "attributes",
    [
        {"ImageType": ["DERIVED", "PRIMARY"]},
        {"SeriesDescription": "CC-view"},
        {"SOPClassUID": uid.ComputedRadiographyImageStorage, "Modality": "CR"},
        CAPTURE | {"BodyPartExamined": None},
    ],
)
def test_ordinary_mammograms_are_accepted_without_a_warning(tmp_path, attributes):
    assert read(write_dicom(tmp_path / "scan.dcm", **attributes)).warnings == ()


@pytest.mark.parametrize(
    ("attributes", "warning"),
    [
        (modified_view("399163009"), "magnification"),
        (modified_view("R-102D7"), "spot compression"),
        (modified_view("R-102D5"), "implant"),
        ({"BreastImplantPresent": "YES"}, "implant"),
        ({"LossyImageCompression": "01"}, "lossy"),
        ({"PresentationLUTShape": "INVERSE"}, "polarity"),
        (CAPTURE | {"Modality": "OT", "BodyPartExamined": None}, "does not say that this is a mammogram"),
    ],
)
def test_unusual_mammograms_are_accepted_with_a_warning(tmp_path, attributes, warning):
    (given,) = read(write_dicom(tmp_path / "scan.dcm", **attributes)).warnings
    assert warning in given


@pytest.mark.parametrize("name", ["hologic-tomo.dcm", "hologic-tomo-sc-header.dcm"])
def test_real_tomosynthesis_is_refused(shared, name):
    with pytest.raises(UnsupportedImageError, match="tomosynthesis"):
        read(shared / "data/dicom" / name, 0.1)


@pytest.mark.parametrize(
    "sop_class",
    [uid.MammographyCADSRStorage, uid.GrayscaleSoftcopyPresentationStateStorage, uid.EncapsulatedPDFStorage, "1.2.3.4"],
)
def test_dicom_objects_without_an_image_are_not_images(tmp_path, sop_class):
    path = write_dicom(tmp_path / "report.dcm", SOPClassUID=sop_class, Rows=None, Columns=None, PixelData=None)
    with pytest.raises(NotAnImageError):
        read(path)


def test_a_dicomdir_is_not_an_image(tmp_path):
    disc = FileSet()
    disc.add(make_dataset())
    disc.write(tmp_path)
    with pytest.raises(NotAnImageError, match="Directory"):
        read(tmp_path / "DICOMDIR")


def test_a_colour_capture_is_set_aside_rather_than_asked_for_its_spacing(tmp_path):
    capture = make_dataset(ImagerPixelSpacing=None, PixelSpacing=None, **CAPTURE)
    capture.set_pixel_data(np.full((64, 64, 3), (0, 0, 200), np.uint8), "RGB", 8)
    with pytest.raises(UnsupportedImageError, match="screen capture"):
        read(save(capture, tmp_path / "dose.dcm"))
