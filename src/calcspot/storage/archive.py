"""A zip file of one JSON document and named arrays: the container of models and checkpoints. It holds no pickle."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]

_DOCUMENT = "content.json"


def pack(document: Any, arrays: Mapping[str, np.ndarray], *, compress: bool = True) -> bytes:
    """The archive's bytes. Equal content gives equal bytes."""
    members = {_DOCUMENT: json.dumps(document, indent=1).encode()}
    for name, array in sorted(arrays.items()):
        stream = io.BytesIO()
        np.save(stream, array, allow_pickle=False)
        members[f"{name}.npy"] = stream.getvalue()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED)
    return packed.getvalue()


def unpack(content: bytes, max_bytes: float = math.inf) -> tuple[Any, Arrays]:
    """The document and arrays of an archive. Raises ValueError for a damaged one."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise ValueError(f"it unpacks to more than {max_bytes / 1e6:.0f} MB")
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
            return json.loads(archive.read(_DOCUMENT)), arrays
    except Exception as error:  # zipfile, zlib, json and NumPy's header parser each have their own kinds
        raise ValueError(str(error)) from error
