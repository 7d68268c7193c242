"""Time whole commands, from the start of Python to the last file, on usual and on hard images.

    python benchmarks/commands.py [DICOM_IMAGE] [--method M]

Without DICOM_IMAGE a phantom is used. Each line is the median of three runs.
"""

import argparse
import tempfile
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np
from timed_command import calcspot, usual_image, write_dicom

from calcspot import detect, load_model, read
from calcspot.imaging.breast import stored_breast_mask
from calcspot.storage.results import read_result

RUNS = 3
random = np.random.default_rng(0)


def fine_image(image, path):
    """The breast, enlarged to fill a detector of 50 um and 30 megapixels."""
    x, y, width, height = cv2.boundingRect(stored_breast_mask(image).view(np.uint8))
    pixels = cv2.resize(image.pixels[y : y + height, x : x + width], (4900, 6200), interpolation=cv2.INTER_LINEAR)
    pixels = pixels + random.normal(0, 6, pixels.shape) * (pixels > 100)
    return write_dicom(path, pixels.clip(0, 4095).astype(np.uint16), 0.05)


def crowded_image(image, path, groups=200, members=20):
    """The breast with thousands of calcifications, in groups."""
    mask = stored_breast_mask(image)
    centres = random.choice(np.argwhere(mask[::8, ::8]) * 8, groups)
    places = (centres[:, None] + random.normal(0, 25, (groups, members, 2))).reshape(-1, 2).astype(int)
    specks = np.zeros(mask.shape, np.float32)
    specks[tuple(places.clip(0, np.array(mask.shape) - 1).T)] = random.uniform(1500, 3000, len(places))
    pixels = image.pixels + cv2.GaussianBlur(specks, (0, 0), 1.3) * mask
    return write_dicom(path, pixels.clip(0, 4095).astype(np.uint16), image.spacing_mm[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path)
    parser.add_argument("--method", default="network")
    options = parser.parse_args()
    print("| Command | Seconds | CPU seconds | Largest process, MB |\n|---|---|---|---|")

    def line(name, costs):
        print("| {} | {:.2f} | {:.2f} | {:.0f} |".format(name, *np.median(costs, axis=0)), flush=True)

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def detect_line(name, path, formats="json,png"):
            outs = [tempfile.mkdtemp(dir=folder) for _ in range(RUNS)]
            call = "detect", path, "--method", options.method, "--format", formats, "--out"
            costs = [calcspot(*call, out) for out in outs]
            marked = len(read_result(Path(outs[0]) / f"{path.name}.json").findings.calcifications)
            line(f"`detect`, {name}".format(marked=marked), costs)
            return *call, outs[0]

        for command in ("--help", "models"):
            line(f"`{command}`", [calcspot(command) for _ in range(RUNS)])
        path = usual_image(options.image, folder)
        image = read(path)
        call = detect_line(f"{image.pixels.size / 1e6:.1f} megapixels", path)
        line("the same again, with its result there", [calcspot(*call) for _ in range(RUNS)])
        detect_line("30 megapixels at 50 um", fine_image(image, folder / "fine.dcm"))
        detect_line("4,000 specks added, {marked:,} marked", crowded_image(image, folder / "crowded.dcm"))
        for formats in ("json", "html", "sr", "gsps", "tid1500", "sc"):
            detect_line(f"`--format {formats}`", path, formats)

        model, times = load_model(method=options.method), []
        for _ in range(1 + RUNS):
            start = perf_counter()
            detect(read(path), model=model)
            times.append(perf_counter() - start)
        print(f"\nIn Python, `read` and `detect`: {times[0]:.2f} s at first, then {np.median(times[1:]):.2f} s.")


if __name__ == "__main__":
    main()
