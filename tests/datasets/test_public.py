import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers.public_layouts import add_cbis_finding, add_inbreast_image, write_capture
from PIL import Image

from calcspot import InputError
from calcspot.datasets import TrueCalcification, TrueCluster, load_dataset, load_datasets, read_image, unlisted_images
from calcspot.datasets.sources import source_of

INFO = """The table:
mdb001 G CIRC B 535 425 197
mdb002 D NORM
mdb003 D CALC B 100 1000 30
mdb003 D CALC M 500 23 10
mdb004 F CALC M *NOTE 3*
mdb005 F NORM
"""
PATIENT = "0123456789abcdef"


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(20_000, 60_000, (height, width), np.uint16)


def test_mias_counts_y_from_the_bottom_and_pairs_the_films(tmp_path):
    (tmp_path / "Info.txt").write_text(INFO)
    for number in range(1, 5):
        (tmp_path / f"mdb00{number}.pgm").touch()
    images = load_dataset(tmp_path)
    assert [image.marking for image in images] == ["partial", "normal", "clusters", "partial"]
    assert [image.patient for image in images] == ["mias001", "mias001", "mias002", "mias002"]
    assert [image.pathology for image in images] == [None, None, "malignant", "malignant"]
    assert images[2].clusters == (
        TrueCluster((70, 0, 130, 53), "benign"),
        TrueCluster((490, 990, 510, 1010), "malignant"),
    )
    assert source_of(images[0]).name == "mini-MIAS"
    assert load_dataset(tmp_path, "marking=normal,clusters,pathology=malignant") == [images[2]]


def test_the_real_mias_table_gives_the_same_truth_as_its_folder_form(shared, tmp_path):
    shutil.copy(shared / "data/originals/Info.txt", tmp_path)
    for number in range(1, 323):
        (tmp_path / f"mdb{number:03}.pgm").touch()
    imported = {image.path.stem: image for image in load_dataset(tmp_path)}
    assert len(imported) == 322
    for image in load_dataset(shared / "data/mias"):
        for field in ("patient", "marking", "pathology", "clusters", "spacing_mm"):
            assert getattr(imported[image.path.stem], field) == getattr(image, field)


def test_inbreast_outlines_become_points_and_boxes(tmp_path):
    regions = [
        ("Calcification", [(100.5, 200.5)]),
        ("Unnamed", [(10.5, 10.5), (20.5, 12.5), (15.5, 14.5)]),
        ("Cluster", [(300.5, 300.5), (400.5, 350.5), (320.5, 420.5)]),
        ("Mass", [(0, 0), (900, 900)]),
        ("Assymetry", [(5, 5)]),
    ]
    add_inbreast_image(tmp_path, 20000001, PATIENT, regions, "4c")
    [image] = load_dataset(tmp_path)
    assert image.calcifications == (TrueCalcification(100, 200), TrueCalcification(15, 12, 0.7))
    assert image.clusters == (TrueCluster((300, 300, 400, 420)),)
    assert (image.patient, image.marking, image.spacing_mm) == (PATIENT, "complete", 0.07)
    assert [image.columns[column] for column in ("laterality", "view", "birads")] == ["R", "MLO", "4c"]
    assert source_of(image).name == "INbreast"


@pytest.mark.parametrize(
    ("regions", "birads", "marking"),
    [
        (None, "1", "normal"),
        ([("Mass", [(0, 0), (90, 90)])], "5", "normal"),
        (None, "4a", "partial"),
        ([("Point 1", [(9, 9)])], "2", "partial"),
        ([("Unnamed", [(0, 0), (300, 300)])], "2", "partial"),
    ],
)
def test_an_inbreast_image_is_normal_only_where_that_is_sure(tmp_path, regions, birads, marking):
    add_inbreast_image(tmp_path, 20000001, PATIENT, regions, birads)
    assert load_dataset(tmp_path)[0].marking == marking


def test_inbreast_s_workbook_serves_as_its_table(tmp_path):
    for number in (20000001, 20000002):
        add_inbreast_image(tmp_path, number, PATIENT)
    (tmp_path / "INbreast.csv").unlink()
    shutil.copy(Path(__file__).with_name("made_up_inbreast.xls"), tmp_path / "INbreast.xls")
    assert [image.columns["birads"] for image in load_dataset(tmp_path)] == ["4a", "1"]


def test_inbreast_without_its_outlines_is_refused(tmp_path):
    add_inbreast_image(tmp_path, 20000001, PATIENT)
    (tmp_path / "AllXML").rmdir()
    with pytest.raises(InputError, match="AllXML is missing"):
        load_dataset(tmp_path)


def test_the_real_inbreast_table_gives_the_readings(shared, tmp_path):
    expected = load_dataset(shared / "data/inbreast")
    for image in expected:
        add_inbreast_image(tmp_path, image.path.stem, image.patient)
    shutil.copy(shared / "data/originals/INbreast.csv", tmp_path)
    readings = {image.path.name[:8]: image.columns["birads"] for image in load_dataset(tmp_path)}
    assert readings == {image.path.stem: image.columns["birads"] for image in expected}
    assert {source_of(image).name for image in expected} == {"INbreast"}


def test_cbis_masks_give_boxes_whichever_file_comes_first(tmp_path):
    for patient in (1, 2):
        for number, (pathology, box) in enumerate(
            [("BENIGN_WITHOUT_CALLBACK", (5, 9, 40, 60)), ("MALIGNANT", (70, 1, 73, 4))], 1
        ):
            add_cbis_finding(
                tmp_path,
                patient,
                pathology,
                crop=noise(50, 40),
                whole=noise(120, 90),
                box=box,
                number=number,
                test=patient == 2,
            )
    images = sorted(load_dataset(tmp_path), key=lambda image: image.patient)
    assert [(image.patient, image.columns["role"]) for image in images] == [("P_00001", "train"), ("P_00002", "test")]
    for image in images:
        assert image.clusters == (
            TrueCluster((5, 9, 40, 60), "benign", left_alone=True),
            TrueCluster((70, 1, 73, 4), "malignant"),
        )
        assert (image.marking, image.pathology, image.crop) == ("partial", "malignant", False)
        assert read_image(image).pixels.shape == (120, 90)
        assert source_of(image).name == "CBIS-DDSM"


def test_cbis_keeps_a_film_without_its_mask_and_scales_a_mask_of_another_size(tmp_path):
    add_cbis_finding(tmp_path, 1, "MALIGNANT", whole=noise(400, 300))
    add_cbis_finding(tmp_path, 2, "BENIGN", whole=noise(400, 300), box=(5, 9, 40, 60))
    add_cbis_finding(tmp_path, 2, "MALIGNANT", box=(198, 297, 297, 395), mask_shape=(396, 298), number=2)
    add_cbis_finding(tmp_path, 3, "MALIGNANT", whole=noise(400, 300), box=(5, 9, 40, 60), mask_shape=(100, 300))
    unmasked, scaled, of_another_film = load_dataset(tmp_path)
    assert [image.pathology for image in (unmasked, scaled, of_another_film)] == ["malignant"] * 3
    assert unmasked.clusters == of_another_film.clusters == ()
    assert scaled.clusters[1].box == pytest.approx((199.3, 300, 299, 399), abs=0.1)


def test_cbis_takes_no_tiny_crop_for_a_mask_and_lists_a_blank_film(tmp_path):
    add_cbis_finding(tmp_path, 1, "BENIGN", crop=noise(16, 12), whole=np.zeros((120, 90), np.uint8))
    assert [(image.crop, image.clusters) for image in load_dataset(tmp_path)] == [(False, ()), (True, ())]


def test_cbis_crops_are_trained_on_or_chosen_but_repeat_no_film_by_default(tmp_path):
    add_cbis_finding(
        tmp_path, 1, "BENIGN_WITHOUT_CALLBACK", crop=noise(50, 40), whole=noise(120, 90), box=(5, 9, 40, 60)
    )
    for patient in (1, 2):
        add_cbis_finding(tmp_path, patient, "MALIGNANT", crop=noise(50, 40), kind="Mass")
    assert [image.finding for image in load_dataset(tmp_path)] == [None, "mass"]
    assert [image.finding for image in load_datasets([tmp_path], training=True)] == [None, "left alone", "mass"]
    left_alone, mass = load_dataset(tmp_path, "crop=yes")
    assert (left_alone.left_alone, left_alone.pathology) == (True, "benign")
    assert (mass.patient, mass.marking, mass.pathology) == ("P_00002", "normal", None)


def test_fold_0_of_inbreast_and_of_the_cbis_crops_is_held_out_in_one_call(shared):
    images = load_datasets([shared / "data/inbreast", shared / "data/cbis"], "fold=1,2,3,4", training=True)
    assert {image.columns["fold"] for image in images} == set("1234")
    assert {(source_of(image).name, image.crop) for image in images} == {("INbreast", False), ("CBIS-DDSM", True)}


def test_the_real_cbis_tables_find_the_crops_that_are_there(shared, tmp_path):
    originals = shared / "data/originals"
    for table in originals.glob("calc_case*.csv"):
        with (tmp_path / table.name).open("w") as copy:
            copy.write(table.read_text())
        first = next(csv.DictReader(table.read_text().splitlines(keepends=True)))["cropped image file path"].strip()
        (tmp_path / first).parent.mkdir(parents=True)
        shutil.copy(originals / f"{first.split('/')[0]}.dcm", tmp_path / first)
    benign, malignant = load_dataset(tmp_path)
    assert (benign.crop, benign.pathology, malignant.pathology) == (True, "benign", "malignant")
    assert (malignant.has_cluster, malignant.lesion_key, malignant.birads) == (True, ("P_00005", "R", "1"), 3)
    assert (malignant.calc_type, malignant.calc_distribution) == (("amorphous",), ("clustered",))
    assert read_image(malignant).spacing_mm == (0.05, 0.05)


def test_a_cbis_film_in_a_folder_of_another_name_is_found_by_its_series_and_a_stray_file_is_named(tmp_path):
    add_cbis_finding(tmp_path, 38, "MALIGNANT", box=(5, 9, 40, 60), mask_shape=(120, 90))
    write_capture(tmp_path / "P_00038_LEFT_CC.dcm/study/series/1-1.dcm", noise(120, 90), series_uid="1.4.38")
    write_capture(tmp_path / "stray/1-1.dcm", noise(120, 90))
    (film,) = load_dataset(tmp_path)
    assert (film.name, film.image_kind) == ("P_00038_LEFT_CC.dcm/study/series/1-1.dcm", "film")
    assert (film.clusters[0].box, film.columns["exam_key"]) == ((5, 9, 40, 60), "P_00038")
    assert unlisted_images(tmp_path) == ["stray/1-1.dcm"]


def test_kaggle_s_jpeg_copy_of_cbis_is_read_and_tables_alone_are_refused_with_the_cause(tmp_path):
    add_cbis_finding(tmp_path / "csv", 38, "MALIGNANT")
    with pytest.raises(InputError, match="none of its images is in"):
        load_dataset(tmp_path)
    mask = np.zeros((120, 90), np.uint8)
    mask[9:61, 5:41] = 255
    pictures = {"1.4.38/1-1": noise(120, 90), "1.6.38.1/1-2": noise(50, 40), "1.6.38.1/2-2": mask}
    for name, pixels in pictures.items():
        (tmp_path / "jpeg" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "jpeg" / f"{name}.jpg")
    film, crop = load_datasets([tmp_path], training=True)
    assert (film.name, film.clusters[0].box) == ("jpeg/1.4.38/1-1.jpg", (5, 9, 40, 60))
    assert (crop.name, crop.crop, crop.pathology) == ("jpeg/1.6.38.1/1-2.jpg", True, "malignant")
