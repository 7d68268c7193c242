import numpy as np
import pytest
from helpers.dicom_files import change, make_dataset, save, write_dicom
from pydicom import uid
from pydicom.fileset import FileSet

from calcspot import InputError, read
from calcspot.errors import NotAnImageError, UnsupportedImageError
from calcspot.reading import check_header, read_header
from calcspot.simulation.dicom_image import code_item

CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage}
CR = {"SOPClassUID": uid.ComputedRadiographyImageStorage, "Modality": "CR"}
DX = {"SOPClassUID": uid.DigitalXRayImageStorageForPresentation, "Modality": "DX"}
NO_SPACING = {"ImagerPixelSpacing": None, "PixelSpacing": None}
SILENT = dict.fromkeys(
    [
        "BodyPartExamined",
        "AnatomicRegionSequence",
        "ViewCodeSequence",
        "ViewPosition",
        "PositionerType",
        "OrganExposed",
        "BreastImplantPresent",
    ]
)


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
        ({"ImageType": ["DERIVED", "PRIMARY", "TOMO", "RIGHT"]}, "tomosynthesis"),
        ({"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "NONE"]}, "tomosynthesis"),
        ({"VolumetricProperties": "VOLUME"}, "tomosynthesis"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "", "HIGH_ENERGY"]}, "contrast"),
        ({"ImageType": ["DERIVED", "PRIMARY", "", "RECOMBINED"]}, "contrast"),
        (DX | SILENT | {"AnatomicRegionSequence": [code_item("51185008", "Thorax")]}, "body part"),
        (DX | SILENT | {"Modality": None, "BodyPartExamined": "HAND"}, "HAND"),
        (CAPTURE | NO_SPACING | {"ConversionType": "SD"}, "scanned document"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "STEREO_MINUS"]}, "biopsy"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "POSTFIRE_PLUS"]}, "biopsy"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "POST_CONTRAST"]}, "contrast"),
        ({"ViewCodeSequence": [code_item("G-8310", "tissue specimen from breast", "SNM3")]}, "specimen"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "SPECIMEN"]}, "specimen"),
        ({"StudyDescription": "MG Breast Specimen Left"}, "specimen"),
        ({"SeriesDescription": "L CC Stereo Projection"}, "biopsy"),
        ({"SeriesDescription": "L CC Tomosynthesis Projection"}, "tomosynthesis"),
        ({"SeriesDescription": "L CC C-View", "NumberOfFrames": 40}, "40 frames"),
        ({"ImageType": ["DERIVED", "PRIMARY", "POST_CONTRAST", "SUBTRACTION", "LOW_ENERGY"]}, "contrast"),
        (CAPTURE | {"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, "screen capture"),
        ({"SOPClassUID": uid.CTImageStorage, "Modality": "CT"}, "another modality"),
        ({"SOPClassUID": uid.UltrasoundImageStorage}, "another modality"),
        (CAPTURE | {"Modality": "US"}, "another modality"),
        (CAPTURE | {"Modality": "OT", "BodyPartExamined": "CHEST"}, "CHEST"),
        (CR | SILENT, "body part"),
    ],
)
def test_other_kinds_of_image_are_refused_with_the_cause(tmp_path, attributes, cause):
    with pytest.raises(UnsupportedImageError, match=cause):
        check_header(make_dataset(PixelData=None, **attributes))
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
        CAPTURE | {"ConversionType": "WSD"},
        DX | SILENT | {"AnatomicRegionSequence": [code_item("T-04000", "Mamma", "SNM3")]},
        CR | SILENT | {"BodyPartExamined": "MAMMA"},
        CR | SILENT | {"BodyPartExamined": "SEIN G"},
        {"ProtocolName": "STEREO", "StudyDescription": "Stereotactic biopsy", "PaddleDescription": "24X29 IMAGE"},
        {"TomoClass": "TOMOSYNTHESIS"},
        {"EstimatedRadiographicMagnificationFactor": 1.1},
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
        ({"EstimatedRadiographicMagnificationFactor": 1.8}, "magnification"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "TOMO_2D"]}, "tomosynthesis exam"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "", "LOW_ENERGY"]}, "low-energy"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "POST_CONTRAST", "", "LOW_ENERGY"]}, "low-energy"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "PRE_CONTRAST"]}, "low-energy"),
        ({"PaddleDescription": "10CM MAG"}, "magnification"),
        ({"StudyDescription": "Biopsy with specimen and post clip views"}, "specimen"),
        ({"SeriesDescription": "L_CC_C-View"}, "no real lesion on such images has been measured"),
        ({"QualityControlImage": "YES"}, "quality control"),
        ({"BreastImplantPresent": "YES"}, "implant"),
        ({"LossyImageCompression": "01"}, "lossy"),
        ({"PresentationLUTShape": "INVERSE"}, "polarity"),
        (CAPTURE | SILENT | {"Modality": "OT"}, "does not say that this is a mammogram"),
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


@pytest.mark.parametrize("partial_view", [None, "NO"])
def test_a_file_stripped_as_in_rsna_2022_is_read_once_a_spacing_is_given(tmp_path, partial_view):
    dataset = make_dataset(**DX | SILENT | NO_SPACING | {"Modality": None, "PartialView": partial_view})
    dataset.file_meta.MediaStorageSOPClassUID = dataset.pop("SOPClassUID").value
    dataset.save_as(tmp_path / "1864590858.dcm", enforce_file_format=False)
    with pytest.raises(InputError) as refusal:
        read(tmp_path / "1864590858.dcm")
    assert refusal.value.code == "no_spacing"
    image = read(tmp_path / "1864590858.dcm", 0.07)
    assert (image.header.laterality, len(image.warnings)) == ("L", 0 if partial_view else 1)


def test_a_grey_page_is_set_aside_unless_a_spacing_says_that_it_is_a_mammogram():
    page = make_dataset(**CAPTURE | SILENT | NO_SPACING | {"ConversionType": "WSD", "ImageLaterality": None})
    page.set_pixel_data((page.pixel_array >> 4).astype(np.uint8), "MONOCHROME2", 8)
    for decide in (read, check_header):
        with pytest.raises(UnsupportedImageError, match="--spacing"):
            decide(page)
        assert decide(page, 0.1)
