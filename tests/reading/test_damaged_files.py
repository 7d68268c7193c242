import os
import struct
import tracemalloc

import imagecodecs
import numpy as np
import pytest
from helpers.dicom_files import LOSSLESS_SYNTAXES, make_dataset, plain_breast, save, write_dicom
from helpers.picture_files import LOSSLESS_PICTURES, by_pillow, tiff
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame

from calcspot import InputError, read
from calcspot.errors import NotAnImageError
from calcspot.reading import files, read_header, read_vois
from calcspot.simulation.dicom_image import encoded

PIXELS = plain_breast(64, 48)
FORMS = [*LOSSLESS_PICTURES, *(f"dicom-{name}" for name in LOSSLESS_SYNTAXES)]


def content_of(form):
    if form in LOSSLESS_PICTURES:
        return LOSSLESS_PICTURES[form](PIXELS)
    uids = dict.fromkeys(["SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"], "1.2.3")
    return encoded(make_dataset(PIXELS, syntax=LOSSLESS_SYNTAXES[form.removeprefix("dicom-")], **uids))


@pytest.mark.parametrize("form", FORMS)
def test_a_file_cut_anywhere_is_refused_not_skipped_or_half_read(tmp_path, form):
    content, path = content_of(form), tmp_path / "scan"
    for length in np.geomspace(132, len(content) - 1, 60).astype(int):
        path.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(read(path, 0.1).pixels, PIXELS)  # only a trailer was lost
        except InputError as error:
            assert type(error) is InputError, length
            assert str(error).startswith(f"{path}: the file is damaged or truncated"), length


@pytest.mark.parametrize("form", FORMS)
def test_corrupted_bytes_give_an_image_or_an_input_error(tmp_path, form):
    original, path, rng = np.frombuffer(content_of(form), np.uint8), tmp_path / "scan", np.random.default_rng(0)
    refused = 0
    for _ in range(60):
        content = original.copy()
        content[rng.integers(rng.choice((40, 300, 1400)), size=3) % len(content)] = rng.integers(256, size=3)
        path.write_bytes(content.tobytes())
        try:
            read_header(path)
            image = read(path, 0.1)
            assert read_vois(path, image)[0].brightness(image.pixels).shape == image.pixels.shape
        except InputError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
@pytest.mark.parametrize(
    "syntax",
    [
        uid.JPEGLosslessSV1,
        uid.JPEGExtended12Bit,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
        uid.HTJ2KLossless,
        uid.RLELossless,
    ],
)
def test_half_a_frame_in_a_sound_file_is_refused(tmp_path, syntax, ending):
    dataset = make_dataset(syntax=syntax)
    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    dataset.PixelData = encapsulate([frame[: len(frame) // 2] + ending])
    with pytest.raises(InputError, match="damaged or truncated"):
        read(save(dataset, tmp_path / "scan.dcm"))


def huge_png():
    return b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sIIBBBBB", 13, b"IHDR", 60000, 60000, 16, 0, 0, 0, 0)


def huge_jpeg():
    return bytes(imagecodecs.jpeg8_encode(PIXELS, lossless=True, bitspersample=12)).replace(
        struct.pack(">HH", 64, 48), b"\xea\x60" * 2, 1
    )


def huge_tiff():
    return tiff(PIXELS).replace(struct.pack("<HHII", 256, 4, 1, 48), struct.pack("<HHII", 256, 4, 1, 10**8))


def huge_dicom():
    return encoded(make_dataset(Rows=60000, Columns=60000))


def huge_frame_under_a_small_header(syntax, size):
    dataset = make_dataset(PIXELS, syntax=syntax)
    dataset.PixelData = dataset.PixelData.replace(
        size, size.replace(b"\0\x40", b"\xea\x60").replace(b"\0\x30", b"\xea\x60")
    )
    return encoded(dataset)


@pytest.mark.parametrize(
    "make",
    [
        huge_png,
        huge_jpeg,
        huge_tiff,
        huge_dicom,
        lambda: b"P5 60000 60000 255\n",
        lambda: huge_frame_under_a_small_header(uid.JPEGLSLossless, struct.pack(">HH", 64, 48)),
        lambda: huge_frame_under_a_small_header(uid.JPEG2000Lossless, struct.pack(">II", 48, 64)),
    ],
)
def test_an_oversized_image_is_refused_before_it_is_decoded(tmp_path, make):
    (tmp_path / "scan").write_bytes(make())
    with pytest.raises(InputError, match="limit of 100 megapixels"):
        read(tmp_path / "scan", 0.1)


def test_a_deflated_file_is_measured_before_it_is_inflated(tmp_path, monkeypatch):
    path = write_dicom(tmp_path / "scan.dcm", syntax=uid.DeflatedExplicitVRLittleEndian, ICCProfile=bytes(80_000_000))
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 5_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="over 5 MB"):
            read_header(path)
        assert tracemalloc.get_traced_memory()[1] < 60_000_000
    finally:
        tracemalloc.stop()


def test_a_file_over_the_limit_is_not_loaded(tmp_path):
    (tmp_path / "a.png").write_bytes(by_pillow(PIXELS, "PNG"))
    os.truncate(tmp_path / "a.png", files.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over 800 MB"):
        read(tmp_path / "a.png", 0.1)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("a.dcm", b"", "empty"), ("a.PNG", b"<html>Not found</html>", "damaged"), ("a.bmp", b"BM", "convert it")],
)
def test_a_file_named_as_an_image_is_refused_not_skipped(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause) as refusal:
        read(tmp_path / name, 0.1)
    assert not isinstance(refusal.value, NotAnImageError)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", b"P2 is a protocol"),
        ("patients.txt", b"P2\n17 years\n"),
        ("report.pdf", b"%PDF-1.4"),
        (".DS_Store", b"\0\0\0\1Bud1"),
        ("._scan.dcm", b"\0\5\x16\7\0\2\0\0Mac OS X"),
        ("LOCKFILE", b""),
    ],
)
def test_other_files_are_not_images(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(NotAnImageError):
        read(tmp_path / name)


def test_a_pipe_is_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "pipe.dcm")
    with pytest.raises(NotAnImageError):
        read(tmp_path / "pipe.dcm")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.dcm: the file cannot be opened"):
        read(tmp_path / "gone.dcm")
