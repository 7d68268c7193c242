import json

import pytest
from helpers.dicom_files import change, make_dataset, plain_breast
from pydicom import Dataset, uid

from calcspot import InputError, Mammogram, read
from calcspot.mammogram import SYNTHETIC, Header
from calcspot.reading import read_header
from calcspot.simulation.dicom_image import code_item
from calcspot.storage.results import Result, result_from_dict, result_to_json
from calcspot.studies.study import study_id
from calcspot.studies.view import reasons_for_no_place

UNCODED = {"ViewCodeSequence": None, "ViewPosition": None, "ImageLaterality": None}
CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "DetectorType": None}


@pytest.mark.parametrize(
    "attributes",
    [
        {"ViewPosition": "LCC"},
        {"ViewPosition": "CC", "Laterality": "LEFT"},
        {"AcquisitionDeviceProcessingDescription": "L MAMMOGRAPHY,CC"},
        {"SeriesDescription": "L CC"},
        {"ProtocolName": "LCC"},
        {"ImageLaterality": "L", "ViewPosition": "CC", "SeriesDescription": "Right diagnostic"},
    ],
)
def test_the_view_is_found_wherever_it_is_stated(attributes):
    header = read_header(make_dataset(**UNCODED | attributes))
    assert (header.laterality, header.view, reasons_for_no_place(header)) == ("L", "CC", ())


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"Laterality": "R"}, "Image Laterality says L and Laterality says R"),
        ({"ViewPosition": "MLO"}, "View Code Sequence says CC and View Position says MLO"),
        ({"SeriesDescription": "R CC"}, "Series Description says R"),
        ({"ViewModifierCodeSequence": [code_item("R-102D3", "Rolled Lateral", "SRT")]}, "rolled"),
        ({"ViewModifierCodeSequence": [code_item("399161006", "Cleavage")]}, "cleavage"),
        ({"ViewPosition": "TAN"}, "tangential"),
        ({"PaddleDescription": "7.5CM SPTMAG"}, "magnification, spot compression"),
        ({"EstimatedRadiographicMagnificationFactor": 1.8}, "magnification"),
        ({"PartialView": "YES"}, "partial"),
    ],
)
def test_a_conflict_or_a_modifier_is_named(attributes, reason):
    (given,) = reasons_for_no_place(read_header(make_dataset(**attributes)))
    assert reason in given


@pytest.mark.parametrize(("stated", "direction"), [(-60, None), (60, "CC"), (300, "CW")])
def test_the_angle_is_read_whichever_way_it_is_counted(stated, direction):
    dataset = make_dataset(view="MLO", PositionerPrimaryAngle=stated, PositionerPrimaryAngleDirection=direction)
    assert read_header(dataset).angle_degrees == 60


@pytest.mark.parametrize("spacing_mm", [0.043, 0.2])
@pytest.mark.parametrize(
    ("attributes", "kind"),
    [
        ({}, "digital"),
        ({"SOPClassUID": uid.ComputedRadiographyImageStorage, "DetectorType": None}, "digital"),
        ({"DetectorType": "FILM"}, "film"),
        (CAPTURE | {"ConversionType": "DF"}, "film"),
        (CAPTURE | {"ConversionType": "WSD"}, None),
        ({"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]}, "synthetic"),
        *(({"SeriesDescription": f"L CC {name}"}, "synthetic") for name in ("S-View", "V-Preview", "Intelligent 2D")),
        ({"SeriesDescription": "CC view"}, "digital"),
    ],
)
def test_the_header_tells_the_kind_and_an_argument_only_fills_a_gap(attributes, kind, spacing_mm):
    dataset = make_dataset(spacing_mm=spacing_mm, **attributes)
    assert read_header(dataset).image_kind == kind
    image = read(dataset, image_kind="synthetic")
    assert image.header.image_kind == (kind or "synthetic")
    assert (SYNTHETIC in image.warnings) == (kind in (None, "synthetic"))


def test_an_array_is_given_its_kind():
    assert Mammogram(plain_breast(), 0.1, image_kind="synthetic").warnings == (SYNTHETIC,)
    with pytest.raises(InputError, match="give digital, synthetic or film"):
        Mammogram(plain_breast(), 0.1, image_kind="ffdm")


def test_a_synthetic_view_stored_as_a_volume_of_one_frame_is_read():
    groups = change(
        Dataset(),
        FrameAnatomySequence=[change(Dataset(), FrameLaterality="L")],
        PixelMeasuresSequence=[change(Dataset(), PixelSpacing=[0.09, 0.09])],
    )
    dataset = make_dataset(
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        ImageType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"],
        NumberOfFrames=1,
        SharedFunctionalGroupsSequence=[groups],
        ImageLaterality=None,
        ImagerPixelSpacing=None,
    )
    image = read(dataset)
    assert (image.header.laterality, image.spacing_mm, image.warnings) == ("L", (0.09, 0.09), (SYNTHETIC,))


def test_a_woman_s_films_in_cbis_ddsm_are_one_study():
    ids = "Calc-Test_P_00038_LEFT_CC", "P_00038_LEFT_MLO.dcm", "Calc-Test_P_00041_LEFT_CC"
    films = [make_dataset(PatientID=one, PatientName=one, PatientOrientation=None, **CAPTURE | UNCODED) for one in ids]
    cc, mlo, other = map(read_header, films)
    assert (mlo.laterality, mlo.view, mlo.image_kind) == ("L", "MLO", "film")
    assert study_id("a", cc) == study_id("b", mlo) != study_id("c", other)


def test_the_description_survives_storage():
    header = read_header(
        make_dataset(Laterality="R", PaddleDescription="SPOT", PositionerPrimaryAngle=5, ContentDate="20240102")
    )
    assert header.revised == "20240102000000"
    assert result_from_dict(json.loads(result_to_json(Result("a", "failed", header=header)))).header == header
    assert Header.from_json(json.loads(json.dumps(vars(header)))) == header
