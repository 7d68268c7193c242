"""Time `calcspot.read` on one mammogram in every lossless form, against the quickest other reader installed.

    python benchmarks/decoders.py [IMAGE]

Without IMAGE a phantom is used. DICOM is compared with each of pydicom's decoders (`pip install python-gdcm
pylibjpeg pylibjpeg-openjpeg pylibjpeg-rle pyjpegls` adds more), and pictures with Pillow and OpenCV. Those only
decode; `read` also checks the file and finds its padding and spacing. Times are the least of five, on one core.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from pydicom import dcmread
from pydicom.pixels import get_decoder, pixel_array

import calcspot
from calcspot.simulation.phantom import phantom_case

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.dicom_files import LOSSLESS_SYNTAXES, make_dataset, save
from helpers.picture_files import LOSSLESS_PICTURES


def pydicom_readers(syntax):
    decoder = get_decoder(syntax)
    plugins = decoder.available_plugins if decoder.is_encapsulated else [""]
    return {
        f"pydicom {plugin}": partial(lambda path, name: pixel_array(dcmread(path), decoding_plugin=name), name=plugin)
        for plugin in plugins
    }


PICTURE_READERS = {
    "Pillow": lambda path: np.asarray(Image.open(path)),
    "OpenCV": lambda path: cv2.imread(path, cv2.IMREAD_UNCHANGED),
}


def seconds(reader, path, pixels):
    """The reader's least CPU time, or infinity if it does not give the pixels."""
    times = []
    for _ in range(5):
        start = time.process_time()
        try:
            decoded = reader(path)
        except (RuntimeError, ValueError):
            return np.inf
        times.append(time.process_time() - start)
        if not np.array_equal(decoded, pixels):
            return np.inf
    return min(times)


def report(name, path, pixels, others):
    ours = seconds(lambda path: calcspot.read(path, 0.1).pixels, path, pixels)
    assert np.isfinite(ours), f"{name} was not read exactly"
    theirs, other = min(
        ((seconds(reader, path, pixels), other) for other, reader in others.items()), default=(np.inf, "")
    )
    comparison = f"{other.strip()} | {1000 * theirs:.0f} | {theirs / ours:.1f}" if np.isfinite(theirs) else "none | |"
    print(f"| {name} | {path.stat().st_size / 1e6:.1f} | {1000 * ours:.0f} | {comparison} |", flush=True)


def main():
    cv2.setNumThreads(1)
    pixels = (calcspot.read(sys.argv[1], 0.1) if sys.argv[1:] else phantom_case()[3].image).pixels
    print(f"{pixels.shape[1]} x {pixels.shape[0]} pixels\n")
    print("| Form | MB | calcspot, ms | Quickest other | Its ms | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image")
        for name, syntax in LOSSLESS_SYNTAXES.items():
            report(f"DICOM {name}", save(make_dataset(pixels, syntax=syntax), path), pixels, pydicom_readers(syntax))
        for name in ("png", "tiff", "tiff-lzw", "pgm"):
            path.write_bytes(LOSSLESS_PICTURES[name](pixels))
            report(name, path, pixels, PICTURE_READERS)


if __name__ == "__main__":
    main()
