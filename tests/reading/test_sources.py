"""A path, an open file and a pydicom dataset are read alike."""

import copy
import pickle
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO, StringIO
from threading import Event

import numpy as np
import pytest
from helpers.dicom_files import LOSSLESS_SYNTAXES, make_dataset, plain_breast, write_dicom
from helpers.picture_files import by_pillow
from pydicom import dcmread

from calcspot import InputError, read
from calcspot.errors import NotAnImageError
from calcspot.mammogram import content_hash
from calcspot.reading import check_header, read_header
from calcspot.simulation.dicom_image import encoded

WOMAN = {"PatientName": "Garcia^Maria", "PatientBirthDate": "19610315"}


@pytest.mark.parametrize("syntax", LOSSLESS_SYNTAXES)
def test_every_source_gives_the_same_image(tmp_path, syntax):
    path = write_dicom(tmp_path / "scan.dcm", syntax=LOSSLESS_SYNTAXES[syntax])
    expected = read(path)
    with path.open("rb") as file:
        file.read(10)
        images = [read(file), read(BytesIO(path.read_bytes())), read(dcmread(path)), read(str(path))]
        assert not file.closed
    for image in images:
        np.testing.assert_array_equal(image.pixels, plain_breast())
        assert (image.header, image.spacing_mm, image.warnings) == (expected.header, expected.spacing_mm, ())
        assert content_hash(image) == content_hash(read(make_dataset()))


def test_other_pixels_have_another_hash():
    pixels = plain_breast()
    pixels[80, 40] += 1
    assert content_hash(read(make_dataset(pixels))) != content_hash(read(make_dataset()))


def test_an_open_picture_is_read():
    np.testing.assert_array_equal(read(BytesIO(by_pillow(plain_breast(), "PNG")), 0.1).pixels, plain_breast())


def test_a_dataset_made_in_memory_is_read_and_left_unchanged():
    dataset = make_dataset()
    del dataset.file_meta
    before = copy.deepcopy(dataset)
    read(dataset).pixels[:] = 0
    assert dataset == before
    assert not hasattr(dataset, "file_meta")


@pytest.mark.parametrize("fault", [{"PixelData": None}, {"Modality": "CT"}, {"BitsAllocated": None}, {"Rows": 7}])
def test_an_error_holds_nothing_of_the_patient(fault):
    with pytest.raises(InputError, match=r"^the DICOM dataset: ") as refusal:
        read(make_dataset(**WOMAN | fault))
    printed = "".join(traceback.format_exception(refusal.value))
    assert "Garcia" not in printed
    assert "19610315" not in printed


@pytest.mark.parametrize(
    ("source", "remedy"),
    [(np.zeros((64, 64)), "Mammogram"), (b"Garcia", "open binary file"), ([], "path"), (StringIO("Garcia"), "'rb'")],
)
def test_something_else_is_refused_by_its_type_alone(source, remedy):
    with pytest.raises(InputError, match=remedy) as refusal:
        read(source)
    assert "Garcia" not in str(refusal.value)


@pytest.mark.parametrize("content", [b"", bytes(50), bytes(5000)], ids=["empty", "short", "zeros"])
@pytest.mark.parametrize("name", ["IM0002", "00000003", "A7F3C9D2", "LCC", "1.2.840.113619.2.401", "scan.IMA"])
def test_a_blank_file_among_the_images_of_a_cd_is_refused_by_name(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name) as refusal:
        read(tmp_path / name)
    assert refusal.value.code == "damaged"


@pytest.mark.parametrize("name", ["LOCKFILE", ".gitkeep", "_SUCCESS", "autorun.inf", "disc.iso"])
def test_other_blank_files_are_skipped(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(200))
    with pytest.raises(NotAnImageError):
        read(tmp_path / name)


def test_a_cut_header_gives_whole_values_or_none_and_is_never_set_aside():
    dataset = make_dataset(PatientID="12345678")
    content = encoded(dataset)
    ids = set()
    for length in range(132, content.index(b"\x28\x00\x10\x00"), 3):
        with pytest.raises(InputError) as refusal:
            check_header(BytesIO(content[:length]))
        assert refusal.value.code == "damaged"
        try:
            header = read_header(BytesIO(content[:length]))
        except InputError:
            continue
        ids.add(header.patient_id)
        assert header.study_uid in (None, dataset.StudyInstanceUID)
    assert ids == {None, "12345678"}


def test_a_refusal_keeps_its_code_between_processes():
    with pytest.raises(InputError) as refusal:
        read(make_dataset(NumberOfFrames=9))
    copied = pickle.loads(pickle.dumps(refusal.value))
    assert (type(copied), copied.code, str(copied)) == (refusal.type, "tomosynthesis", str(refusal.value))


def test_reading_in_threads_leaves_the_caller_s_warnings_alone():
    class SlowFile(BytesIO):
        def __init__(self):
            super().__init__(encoded(make_dataset()))
            self.entered, self.go_on = Event(), Event()

        def read(self, size=-1):
            warnings.warn("a library quotes a name", stacklevel=1)
            self.entered.set()
            assert self.go_on.wait(30)
            return super().read(size)

    with warnings.catch_warnings(record=True, action="always") as caught, ThreadPoolExecutor(2) as pool:
        filters, reads = list(warnings.filters), []
        for file in (SlowFile(), SlowFile()):
            reads.append((file, pool.submit(read, file)))
            assert file.entered.wait(30)
        warnings.warn("during", stacklevel=1)
        for file, image in reads:  # the first in is the first out
            file.go_on.set()
            image.result()
        warnings.warn("after", stacklevel=1)
        assert warnings.filters == filters
    assert [str(warning.message) for warning in caught] == ["during", "after"]


def test_the_header_gives_the_technique():
    header = read_header(make_dataset(PatientAge="057Y", BodyPartThickness=48, KVP=29, ManufacturerModelName="Selenia"))
    assert (header.age_years, header.thickness_mm, header.kvp, header.scanner_model) == (57, 48, 29, "Selenia")


@pytest.mark.parametrize(
    ("born", "examined", "age"),
    [
        ("19610315", "20200314", 58),
        ("19610315", "20200315", 59),
        ("19000101", "20100101", None),
        ("00000000", "20200315", None),
    ],
)
def test_without_a_stated_age_the_dates_give_it(born, examined, age):
    dataset = dcmread(
        BytesIO(
            encoded(make_dataset(PatientBirthDate="11111111", StudyDate=examined)).replace(b"11111111", born.encode())
        )
    )
    assert read_header(dataset).age_years == age


def test_the_patient_check_parts_two_women_but_not_two_spellings():
    def check(**attributes):
        return read_header(make_dataset(**{"StudyInstanceUID": "1.2.3"} | WOMAN | attributes)).patient_check

    assert check() == check(PatientName="GARCIA^MARIA^^^")
    assert check() not in (check(PatientName="Lee^Ann"), check(StudyInstanceUID="1.2.4"))
    assert check(PatientName="", PatientBirthDate="") is None
