"""Time `calcspot detect` on a zip against its folder, on one core.

    python benchmarks/sources.py [DICOM_IMAGE] [--images N] [--repeats N]

The folder holds copies of the image, or of an uncompressed phantom. Times are the least processor times of the repeats.
"""

import argparse
import shutil
import tempfile
import zipfile
from pathlib import Path
from time import process_time

from against_release import copies_of
from timed_command import calcspot, phantom_case, write_dicom


def inflating_seconds(pack):
    start = process_time()
    with zipfile.ZipFile(pack) as archive:
        for name in archive.namelist():
            archive.read(name)
    return process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path)
    parser.add_argument("--images", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        image = options.image or write_dicom(scratch / "phantom.dcm", phantom_case()[1].image.pixels)
        folder = copies_of(image, options.images, scratch / "images")
        pack = Path(shutil.make_archive(folder, "zip", folder))
        seconds, tables = {folder: [], pack: []}, set()
        for _ in range(options.repeats):
            for place, times in seconds.items():
                times.append(calcspot("detect", place, "--out", scratch / "out", "--jobs", 1).cpu_seconds)
                tables.add((scratch / "out/summary.csv").read_text())
                shutil.rmtree(scratch / "out")
        assert len(tables) == 1
        plain, zipped = map(min, seconds.values())
        inflating = min(inflating_seconds(pack) for _ in range(options.repeats))
    print("| Images | Folder, s | Zip, s | Inflating, s | More, beyond inflating |\n|---|---|---|---|---|")
    print(
        f"| {options.images} | {plain:.2f} | {zipped:.2f} | {inflating:.2f} | {(zipped - inflating) / plain - 1:.1%} |"
    )


if __name__ == "__main__":
    main()
