import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from calcspot import InputError
from calcspot.datasets import load_dataset, read_image
from calcspot.simulation.phantom import phantom_case
from calcspot.workflows.demo import write_phantom_dataset


def test_the_dataset_reads_back_with_its_pixels_and_truth(tmp_path):
    write_phantom_dataset(tmp_path, 3, small=True)
    images = load_dataset(tmp_path)
    assert [image.marking for image in images] == ["complete"] * 8 + ["normal"] * 4
    assert len({read_image(image).header.study_uid for image in images}) == 3
    for image, view in zip(images[:4], phantom_case(0, small=True), strict=True):
        np.testing.assert_array_equal(read_image(image).pixels, view.image.pixels)
        assert (image.calcifications, image.clusters) == (view.calcifications, view.clusters)


def test_writing_again_gives_the_same_files(tmp_path):
    first = [image.path.read_bytes() for image in write_phantom_dataset(tmp_path, small=True)]
    assert first == [image.path.read_bytes() for image in write_phantom_dataset(tmp_path, small=True)]


def test_the_files_are_valid_mammograms(tmp_path):
    if not shutil.which("dciodvfy"):
        pytest.skip("needs dicom3tools")
    for image in write_phantom_dataset(tmp_path, small=True):
        report = subprocess.run(["dciodvfy", image.path], capture_output=True, text=True, check=True).stderr
        assert "MammographyImageForPresentation" in report
        assert "Error" not in report


def test_a_users_own_dataset_is_not_overwritten(tmp_path):
    (tmp_path / "images.csv").write_text("image,patient\n")
    with pytest.raises(InputError, match="would be overwritten"):
        write_phantom_dataset(tmp_path, small=True)
    assert [path.name for path in tmp_path.iterdir()] == ["images.csv"]


def test_the_demo_finds_the_known_clusters_and_writes_its_reports(tmp_path):
    printed = subprocess.check_output([sys.executable, "-m", "calcspot", "demo"], cwd=tmp_path, text=True)
    assert int(re.search(r"found (\d) of 4 known clusters", printed)[1]) >= 3
    assert re.search(r"in the left breast, at 3 o'clock, [^.]* CC and MLO views", " ".join(printed.split()))
    assert "calcspot review demo" in printed
    for name in ("index.html", "lesions.csv", "images/phantom-1/L-CC.dcm.json", "images/phantom-1/L-CC.dcm.png"):
        assert (tmp_path / "demo/results" / name).stat().st_size
