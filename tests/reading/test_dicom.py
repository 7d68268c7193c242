import shutil
import subprocess

import numpy as np
import pytest
from helpers.dicom_files import (
    LOSSLESS_SYNTAXES,
    change,
    made_from,
    make_dataset,
    make_raw_dataset,
    plain_breast,
    recode,
    save,
    write_dicom,
)
from pydicom import Dataset, dcmread, dcmwrite, uid
from pydicom.dataelem import RawDataElement
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.tag import Tag

from calcspot import InputError, read
from calcspot.reading import read_header
from calcspot.reading.codecs import LOSSY
from calcspot.reading.dicom_view import VIEW_CODES
from calcspot.simulation.dicom_image import code_item

PIXELS = plain_breast()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "IM0001"


@pytest.mark.parametrize("pixels", [PIXELS, (PIXELS >> 4).astype(np.uint8)], ids=["12-bit", "8-bit"])
@pytest.mark.parametrize("syntax", LOSSLESS_SYNTAXES)
def test_every_lossless_syntax_gives_the_pixels_back(path, syntax, pixels):
    image = read(write_dicom(path, pixels, syntax=LOSSLESS_SYNTAXES[syntax]))
    np.testing.assert_array_equal(image.pixels, pixels)
    assert image.warnings == ()


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(
    "command", ["dcmcjpeg +e1", "dcmcjpeg +el +fs 1", "dcmcjpls", "dcmcrle", "dcmconv +tb", "dcmconv -F +ti"]
)
def test_files_written_by_dcmtk_give_the_pixels_back(path, command, signed):
    if not shutil.which(command.split()[0]):
        pytest.skip("needs dcmtk")
    pixels = PIXELS.astype(np.int16) - 1500 if signed else PIXELS
    source = write_dicom(path.with_name("source"), pixels, BitsStored=16, HighBit=15)
    subprocess.run([*command.split(), source, path], check=True)
    np.testing.assert_array_equal(read(path).pixels, pixels)


@pytest.mark.parametrize("implicit", [False, True])
def test_a_file_with_no_preamble_is_read(path, implicit):
    dcmwrite(path, Dataset(dict(make_dataset().items())), implicit_vr=implicit, little_endian=True)
    assert b"DICM" not in path.read_bytes()[:132]
    np.testing.assert_array_equal(read(path).pixels, PIXELS)


def test_monochrome1_is_inverted_once(path):
    write_dicom(path, 4095 - PIXELS, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="INVERSE")
    np.testing.assert_array_equal(read(path).pixels, PIXELS)


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.JPEGLSLossless])
def test_grey_stored_as_rgb_is_read(path, syntax):
    grey, dataset = (PIXELS >> 4).astype(np.uint8), make_dataset(SOPClassUID=uid.SecondaryCaptureImageStorage)
    dataset.set_pixel_data(np.dstack([grey] * 3), "RGB", 8)
    np.testing.assert_array_equal(read(save(recode(dataset, syntax) if syntax else dataset, path)).pixels, grey)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLSLossless])
def test_an_overlay_in_the_unused_bits_is_cleared(path, syntax):
    overlaid = PIXELS.copy()
    overlaid[40:50] |= 1 << 15
    save(change(make_dataset(overlaid, syntax=syntax), BitsStored=12, HighBit=11), path)
    np.testing.assert_array_equal(read(path).pixels, PIXELS)


def test_a_rescale_is_applied(path):
    write_dicom(path, 4000 - PIXELS, RescaleSlope=-2, RescaleIntercept=9000)
    np.testing.assert_array_equal(read(path).pixels, 1000 + 2.0 * PIXELS)


def test_a_modality_table_is_applied(path):
    table = change(Dataset(), LUTDescriptor=[4096, 0, 16])
    table.add_new("LUTData", "OW", (3 * np.arange(4096)).astype("<u2").tobytes())
    np.testing.assert_array_equal(read(write_dicom(path, ModalityLUTSequence=[table])).pixels, 3 * PIXELS)


@pytest.mark.parametrize(
    ("relationship", "sign", "stored"),
    [
        ("LIN", 1, lambda linear: linear),
        ("LIN", -1, lambda linear: 16383 - linear),
        ("LOG", 1, lambda _: 16383 - PIXELS),
        ("LOG", -1, lambda _: PIXELS),
        (None, None, lambda linear: linear),
    ],
)
def test_a_raw_image_becomes_attenuation(path, relationship, sign, stored):
    raw = make_raw_dataset(PixelIntensityRelationship=relationship, PixelIntensityRelationshipSign=sign)
    raw.PixelData = stored(raw.pixel_array).tobytes()
    image = read(save(raw, path))
    assert image.header.raw
    assert np.corrcoef(image.pixels.ravel(), PIXELS.ravel())[0, 1] > 0.999999


@pytest.mark.parametrize(("value", "limit"), [(0, 30), (30, 0)])
def test_padding_is_a_range_of_stored_values_in_either_order(path, value, limit):
    pixels, dataset = PIXELS.copy(), make_dataset()
    pixels[0, :2] = 30, 31
    dataset.PixelData = pixels.tobytes()
    dataset.add_new("PixelPaddingValue", "US", value)
    dataset.add_new("PixelPaddingRangeLimit", "US", limit)
    np.testing.assert_array_equal(read(save(dataset, path)).padding, pixels <= 30)


@pytest.mark.parametrize(
    ("attributes", "expected_mm"),
    [
        ({"ImagerPixelSpacing": [0.1, 0.05]}, (0.05, 0.1)),
        ({"EstimatedRadiographicMagnificationFactor": 2}, (0.05, 0.05)),
        ({"EstimatedRadiographicMagnificationFactor": 0}, (0.1, 0.1)),
        ({"DistanceSourceToDetector": 600, "DistanceSourceToPatient": 480}, (0.08, 0.08)),
        ({"DistanceSourceToDetector": 600, "DistanceSourceToPatient": 0}, (0.1, 0.1)),
        ({"PixelSpacing": [0.09, 0.09], "EstimatedRadiographicMagnificationFactor": 2}, (0.09, 0.09)),
        ({"PixelSpacing": [0.1, 0.1], "EstimatedRadiographicMagnificationFactor": 2}, (0.05, 0.05)),
        (
            {
                "PixelSpacing": [0.1, 0.1],
                "PixelSpacingCalibrationType": "GEOMETRY",
                "EstimatedRadiographicMagnificationFactor": 2,
            },
            (0.1, 0.1),
        ),
        ({"PixelSpacing": [75, 46]}, (0.1, 0.1)),
        ({"ImagerPixelSpacing": None, "PixelSpacing": [0.06, 0.06]}, (0.06, 0.06)),
        ({"ImagerPixelSpacing": None, "NominalScannedPixelSpacing": [0.05, 0.05]}, (0.05, 0.05)),
        ({"ImagerPixelSpacing": [1, 1], "DetectorElementSpacing": [0.1, 0.1]}, (0.3, 0.3)),
    ],
)
def test_the_spacing_follows_its_rules_and_the_fallback_comes_last(path, attributes, expected_mm):
    assert read(write_dicom(path, **attributes), 0.3).spacing_mm == pytest.approx(expected_mm)


def test_a_forced_spacing_overrides_the_header(path):
    image = read(write_dicom(path), force_spacing_mm=0.07)
    assert image.spacing_mm == (0.07, 0.07)
    assert "user" in image.header.spacing_source


def test_a_malformed_spacing_is_passed_over(path):
    dataset = make_dataset()
    dataset["PixelSpacing"] = RawDataElement(Tag("PixelSpacing"), "DS", 8, b"0,2\\0,2 ", 0, False, True)
    dataset.set_original_encoding(False, True, dataset._character_set)
    assert read(save(dataset, path)).spacing_mm == (0.1, 0.1)


def test_side_and_view_fall_back_to_the_older_attributes(path):
    write_dicom(path, ImageLaterality=None, Laterality="R", ViewCodeSequence=None, ViewPosition="XCCL")
    assert (read_header(path).laterality, read_header(path).view) == ("R", "XCCL")


def test_the_view_code_wins_over_the_view_position(path):
    write_dicom(path, ViewCodeSequence=[code_item("R-10226", "medio-lateral oblique", "SNM3")], ViewPosition="AP")
    assert read_header(path).view == "MLO"


@pytest.mark.parametrize("view", VIEW_CODES)
def test_a_views_two_codes_are_one_concept_of_the_standard(view):
    new, old = VIEW_CODES[view]
    assert Code(old, "SRT", "") == Code(new, "SCT", "") in codes.cid4014.concepts.values()


def test_a_capture_with_coloured_marks_is_refused(path):
    pixels, dataset = np.dstack([(PIXELS >> 4).astype(np.uint8)] * 3), make_dataset()
    pixels[80, 20:60] = (255, 190, 0)
    dataset.set_pixel_data(pixels, "RGB", 8)
    with pytest.raises(InputError, match="coloured marks"):
        read(save(dataset, path))


def test_a_presentation_image_names_its_raw_image(path):
    raw = make_raw_dataset()
    assert read_header(write_dicom(path, **made_from(raw))).source_uid == raw.SOPInstanceUID


def test_the_header_holds_no_name(path):
    assert "Doe" not in repr(read(write_dicom(path, PatientName="Doe^Jane")).header)


def test_lossy_jpeg_is_warned_of_even_if_the_header_denies_it(path):
    assert read(write_dicom(path, syntax=uid.JPEGExtended12Bit)).warnings == (LOSSY,)


def test_a_real_ge_image(shared):
    image = read(shared / "data/dicom/GH133.dcm")
    assert (image.width, image.height) == (2394, 3062)
    assert image.spacing_mm == pytest.approx((0.0941, 0.0941), abs=1e-4)
    assert image.padding.mean() == pytest.approx(0.68, abs=0.01)
    assert (image.header.laterality, image.header.view, image.header.orientation) == ("R", "MLO", ("P", "FL"))


def test_a_real_film_asks_for_its_spacing(shared):
    with pytest.raises(InputError, match="--spacing"):
        read(shared / "data/dicom/MG1_JPLY.dcm")
    assert read(shared / "data/dicom/MG1_JPLY.dcm", 0.05).warnings == (LOSSY,)


def test_a_magnified_bar_has_its_true_length(shared):
    assert 200 * read(shared / "data/dicom/spacing-magnified.dcm").spacing_mm[0] == pytest.approx(66.7, abs=0.05)


def test_a_cbis_ddsm_file_is_read_with_its_side_and_view(shared):
    image = read(shared / "data/originals/Calc-Test_P_00038_LEFT_CC_1.dcm", 0.05)
    assert (image.header.laterality, image.header.view, image.header.orientation) == ("L", "CC", None)


@pytest.mark.parametrize("name", ["ge-raw-header.dcm", "ge-raw-unicode-header.dcm"])
def test_raw_pixels_under_a_vendors_header_come_out_with_tissue_bright(shared, path, name):
    with pytest.raises(InputError, match="too small"):
        read(shared / "data/dicom" / name)
    dataset = dcmread(shared / "data/dicom" / name)
    dataset.set_pixel_data(make_raw_dataset().pixel_array, "MONOCHROME1", 14)
    image = read(save(dataset, path))
    assert image.spacing_mm == pytest.approx((0.0941, 0.0941), abs=1e-4)
    assert np.corrcoef(image.pixels.ravel(), PIXELS.ravel())[0, 1] > 0.9999


@pytest.mark.parametrize("syntax", [None, uid.JPEGLSLossless])
def test_values_beyond_bits_stored_are_refused_and_not_wrapped_round(path, syntax):
    save(change(make_dataset(PIXELS, syntax=syntax), BitsStored=11, HighBit=10), path)
    with pytest.raises(InputError, match="more than the 11 bits"):
        read(path)


def test_a_width_that_would_shear_the_image_is_refused(path):
    write_dicom(path, PIXELS, Columns=PIXELS.shape[1] - 1)
    with pytest.raises(InputError, match="not of the size"):
        read(path)
