import io
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calcspot import InputError
from calcspot.storage import model_file
from calcspot.storage.archive import pack
from calcspot.storage.model_file import Description, read_model

DOCUMENT = Description(method="texture", name="small", threshold=0.5).model_dump()
ARRAYS = {"weights": np.arange(12.0).reshape(3, 4)}


def with_member(name, content):
    stream = io.BytesIO(pack(DOCUMENT, {}))
    with zipfile.ZipFile(stream, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return stream.getvalue()


def read_bytes(folder, content):
    (folder / "m.calcspot").write_bytes(content)
    return read_model(folder / "m.calcspot")


@settings(max_examples=400)
@given(start=st.integers(0, 1000), length=st.integers(0, 8), noise=st.binary(max_size=8), compress=st.booleans())
def test_damaged_bytes_give_the_same_description_or_a_clear_error(tmp_path_factory, start, length, noise, compress):
    content = pack(DOCUMENT, ARRAYS, compress=compress)
    start %= len(content)
    try:
        model = read_bytes(tmp_path_factory.getbasetemp(), content[:start] + noise + content[start + length :])
    except InputError as error:
        assert "m.calcspot: " in str(error)
    else:
        assert model.description.model_dump() == DOCUMENT
        assert all(np.array_equal(array, ARRAYS["weights"]) for array in model.arrays.values())


@given(
    key=st.sampled_from(sorted(DOCUMENT)),
    value=st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=4), st.lists, max_leaves=3),
)
def test_any_value_in_the_description_gives_a_model_or_a_clear_error(tmp_path_factory, key, value):
    try:
        model = read_bytes(tmp_path_factory.getbasetemp(), pack(DOCUMENT | {key: value}, ARRAYS))
    except InputError as error:
        assert key in str(error)
    else:
        assert np.array_equal(model.arrays["weights"], ARRAYS["weights"])


def test_a_pickled_array_is_refused(tmp_path):
    stream = io.BytesIO()
    np.save(stream, np.array([{}], dtype=object))
    with pytest.raises(InputError, match="pickle"):
        read_bytes(tmp_path, with_member("weights.npy", stream.getvalue()))


def test_an_array_that_claims_a_petabyte_is_refused(tmp_path):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": (10**14,)})
    with pytest.raises(InputError, match="damaged"):
        read_bytes(tmp_path, with_member("weights.npy", stream.getvalue()))


def test_a_file_that_unpacks_past_the_limit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_BYTES", 10**6)
    content = with_member("weights.npy", bytes(2 * 10**7))
    tracemalloc.start()
    with pytest.raises(InputError, match="unpacks to more than"):
        read_bytes(tmp_path, content)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5 * 10**6
