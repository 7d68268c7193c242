import numpy as np
import pytest
from helpers.dicom_files import change, make_dataset, make_raw_dataset, plain_breast, save, write_dicom
from pydicom import Dataset
from pydicom.pixels import apply_voi, apply_windowing

from calcspot import Findings, Mammogram, read
from calcspot.reading import read_vois
from calcspot.reading.display import Lut, Window
from calcspot.reports.pictures.picture import Painter

PIXELS = plain_breast()
STORED = {"MONOCHROME2": PIXELS, "MONOCHROME1": 4095 - PIXELS}


def lut_item(entries, first, bits):
    item = change(Dataset(), LUTDescriptor=[len(entries), first, bits])
    item.add_new("LUTData", "OW", entries.astype("<u2").tobytes())
    return item


def painted(image):
    """The whole image at its own size, as a report shows it when the area beside the breast is asked for."""
    return Painter(image, Findings(), blank=False).overview(max(image.pixels.shape))[..., 0]


def first_voi_applied(path):
    image = read(path)
    return read_vois(path, image)[0].brightness(image.pixels)


@pytest.mark.parametrize("polarity", ["MONOCHROME2", "MONOCHROME1"])
@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_a_window_shows_what_pydicom_shows(tmp_path, function, polarity):
    dataset = make_dataset(
        STORED[polarity], WindowCenter=2200, WindowWidth=90, VOILUTFunction=function, PhotometricInterpretation=polarity
    )
    expected = apply_windowing(STORED[polarity], dataset) / 4095
    expected = 1 - expected if polarity == "MONOCHROME1" else expected
    np.testing.assert_allclose(first_voi_applied(save(dataset, tmp_path / "a")), expected, atol=1e-4)


@pytest.mark.parametrize("polarity", ["MONOCHROME2", "MONOCHROME1"])
def test_a_table_shows_what_pydicom_shows(tmp_path, polarity):
    item = lut_item(4095 * np.linspace(0, 1, 700) ** 2, 1600, 12)
    dataset = make_dataset(
        STORED[polarity], WindowCenter=None, VOILUTSequence=[item], PhotometricInterpretation=polarity
    )
    expected = apply_voi(STORED[polarity], dataset) / 4095
    expected = 1 - expected if polarity == "MONOCHROME1" else expected
    np.testing.assert_allclose(first_voi_applied(save(dataset, tmp_path / "a")), expected, atol=1e-6)


def test_a_twelve_bit_table_declared_as_sixteen_is_not_nearly_black(tmp_path):
    path = write_dicom(tmp_path / "a", WindowCenter=None, VOILUTSequence=[lut_item(np.arange(4096), 0, 16)])
    np.testing.assert_allclose(first_voi_applied(path), PIXELS / 4095, atol=1e-6)


def test_an_unusable_window_and_an_empty_sequence_give_the_default(tmp_path):
    path = write_dicom(tmp_path / "a", WindowWidth=0, VOILUTSequence=[])
    assert [voi.name for voi in read_vois(path, read(path))] == ["Automatic"]


def test_a_raw_image_is_shown_with_tissue_bright_whatever_window_it_has(tmp_path):
    shown = first_voi_applied(save(make_raw_dataset(WindowCenter=8000, WindowWidth=16000), tmp_path / "a"))
    assert shown[PIXELS == 0].max() == 0
    assert 0.4 < np.median(shown[PIXELS > 0]) < 0.9


def test_an_eight_bit_picture_is_shown_as_saved():
    pixels = (PIXELS >> 4).astype(np.uint8)
    np.testing.assert_array_equal(painted(Mammogram(pixels, 0.1)), pixels)


def test_bright_padding_is_shown_black_and_does_not_move_the_window():
    dark, bright = (Mammogram(np.where(PIXELS, PIXELS, fill), 0.1, padding=PIXELS == 0) for fill in (0, 60000))
    np.testing.assert_array_equal(painted(bright), painted(dark))
    assert not painted(bright)[PIXELS == 0].any()


def test_a_real_image_offers_its_windows_then_the_tables_that_match_them(shared):
    path = shared / "data/dicom/GH133.dcm"
    vois = read_vois(path, read(path))
    assert vois[0] == Window("NORMAL", 2653, 900, "SIGMOID")
    assert [type(voi) for voi in vois] == [Window] * 3 + [Lut] * 3
    assert vois[4].name == "HARDER (LUT)"
    for window, table in zip(vois[:3], vois[3:], strict=True):
        np.testing.assert_allclose(table.brightness(np.arange(4096)), window.brightness(np.arange(4096)), atol=0.01)
