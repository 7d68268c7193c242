"""Time calcspot's dual-tree transform against the `dtcwt` package's NumPy back end, and compare their coefficients.

    python benchmarks/dtcwt_speed.py [--python PATH]

That package needs NumPy 1, so it is installed in a throwaway environment, unless PATH is a Python that has it.
Each side runs in its own process on one core, on the same pixels, to four levels. Times are the least of several.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
from timing import least_seconds

LEVELS = 4
WORK = {"128 x 128 region": ((128, 128), 100), "3328 x 2560 mammogram": ((3328, 2560), 3)}


def measure(side, source, target, repeats):
    """Transform one image there and back, and save the times and the coefficients."""
    image = np.load(source)
    if side == "package":
        import dtcwt

        transform = dtcwt.Transform2d(biort="near_sym_a", qshift="qshift_a")
    else:
        from calcspot.imaging import dtcwt as transform

    forward_s, pyramid = least_seconds(lambda: transform.forward(image, LEVELS), int(repeats))
    inverse_s, _ = least_seconds(lambda: transform.inverse(pyramid), int(repeats))
    bands = [np.moveaxis(level, -1, 0) for level in pyramid.highpasses] if side == "package" else pyramid.bands
    np.savez(target, pyramid.lowpass, *bands, seconds=(forward_s, inverse_s))


def throwaway_python(folder):
    venv.create(folder, with_pip=True)
    python = folder / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "numpy<2", "dtcwt", "setuptools<81"], check=True)
    return python


def compare(folder, pythons, image, repeats):
    """Both sides' (forward, inverse) seconds, and their largest difference as a share of the largest coefficient."""
    np.save(folder / "image.npy", image)
    one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for side, python in pythons.items():
        call = [python, __file__, "--measure", side, folder / "image.npy", folder / f"{side}.npz", str(repeats)]
        subprocess.run(call, check=True, env=one_core)
    with np.load(folder / "package.npz") as theirs, np.load(folder / "calcspot.npz") as ours:
        levels = [name for name in theirs if name != "seconds"]
        gap = max(np.abs(ours[name] - theirs[name]).max() / np.abs(theirs[name]).max() for name in levels)
        return theirs["seconds"], ours["seconds"], gap


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", metavar="PATH", help="a Python that has NumPy 1 and dtcwt")
    parser.add_argument("--measure", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(*arguments.measure)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pythons = {"package": arguments.python or throwaway_python(folder / "numpy1"), "calcspot": sys.executable}
        print("| Image | Type | Direction | dtcwt, ms | calcspot, ms | Ratio | Difference |\n" + "|---" * 7 + "|")
        for work, (shape, repeats) in WORK.items():
            for dtype, tolerance in (("float32", 1e-4), ("float64", 1e-12)):
                image = np.random.default_rng(0).uniform(0, 4095, shape).astype(dtype)
                theirs, ours, gap = compare(folder, pythons, image, repeats)
                for direction, slow, quick in zip(("forward", "inverse"), theirs, ours, strict=True):
                    times = f"{1e3 * slow:.2f} | {1e3 * quick:.2f} | {slow / quick:.1f}x"
                    print(f"| {work} | {dtype} | {direction} | {times} | {gap:.0e} |")
                if gap > tolerance:
                    sys.exit("The coefficients do not match.")


if __name__ == "__main__":
    main()
