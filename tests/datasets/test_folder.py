from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calcspot import InputError
from calcspot.datasets import (
    LabelledImage,
    TrueCalcification,
    TrueCluster,
    load_dataset,
    load_datasets,
    patient_folds,
    unlisted_images,
    write_dataset,
)

IMAGES = "image,patient,marking,fold,role\na.png,1,complete,0,train\nb.png,2,normal,1,test\nc.png,3,,2,\n"


def dataset(folder, images=IMAGES, **others):
    folder.mkdir(exist_ok=True)
    for name, text in {"images": images, **others}.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


def names(images):
    return [image.name for image in images]


def test_a_spreadsheet_s_dataset_is_read(tmp_path):
    dataset(
        tmp_path,
        "Image;Patient;Spacing mm;Marking;Pathology;Site\nscans\\a.png;7;0,07;Complete;MALIGNANT;north\n",
        Calcifications="image;x;y;diameter_mm\n./scans/A.png;10,5;20;\nscans/a.png;1;2;0,3\n",
        clusters="image,x0,y0,x1,y1\nscans/a.png,1,2,3,4\n",
    )
    [image] = load_dataset(tmp_path)
    assert (image.name, image.path, image.spacing_mm) == ("scans/a.png", tmp_path / "scans" / "a.png", 0.07)
    assert (image.marking, image.pathology, image.columns["site"]) == ("complete", "malignant", "north")
    assert image.calcifications == (TrueCalcification(10.5, 20), TrueCalcification(1, 2, 0.3))
    assert image.clusters == (TrueCluster((1, 2, 3, 4)),)


def test_an_image_without_a_marking_is_partial(tmp_path):
    assert load_dataset(dataset(tmp_path))[2].marking == "partial"


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"images": "image,patient\na,1\n./a,2\n"}, "images.csv, row 3: .*already in row 2"),
        ({"images": "image,patient\na,\n"}, "images.csv, row 2: 'patient' is empty"),
        ({"images": "image,patient,marking\na,1,full\n"}, "row 2: 'marking' is 'full'; write one of normal"),
        ({"images": "image,patient,spacing_mm\na,1,70\n"}, "row 2: a spacing of 70 x 70 mm is outside"),
        ({"images": "image,patient\n"}, "lists no image"),
        ({"calcifications": "image,x,y\nd.png,1,1\n"}, "calcifications.csv, row 2: image 'd.png' is not in"),
        ({"calcifications": "image,x,y\nb.png,1,1\n"}, "images.csv, row 3: 'b.png' is 'normal' but has marks"),
        ({"calcifications": "image,x,y\na.png,-40,1\n"}, "row 2: 'x' is -40"),
        ({"images": "image,patient,birads\na,1,benign\n"}, "row 2: 'birads' is 'benign'; write a category"),
        ({"images": "image,patient,study_date\na,1,01/02/2021\n"}, "row 2: .*the day could come first or second"),
        ({"images": "image,patient,study_date\na,1,2021-02-30\n"}, "row 2: 'study_date' is '2021-02-30'"),
        ({"images": "image,patient,study_date\na,1,44283\n"}, "row 2: .*not a date"),
        ({"clusters": "image,x0,y0,x1,y1\na.png,-90,5,-40,40\n"}, "row 2: 'x1' is -40, outside any image"),
        ({"clusters": "image,x0,y0,x1,y1\na.png,500,600,40,40\n"}, "clusters.csv, row 2: .*not a size"),
    ],
)
def test_contradictory_truth_is_refused(tmp_path, tables, message):
    with pytest.raises(InputError, match=message):
        load_dataset(dataset(tmp_path, **tables))


def column(tmp_path, name, cells):
    """A dataset with one image for each of these cells."""
    rows = "".join(f'{number}.png,{number},"{cell}"\n' for number, cell in enumerate(cells))
    return dataset(tmp_path, f"image,patient,{name}\n{rows}")


def test_an_assessment_has_one_reading_however_it_is_spelt(tmp_path):
    images = load_dataset(column(tmp_path, "BIRADS", ["2", "2.0", "2,0", "BI-RADS 2", "4 A", "0", "n/a"]))
    assert [image.birads for image in images] == [2, 2, 2, 2, 4, 0, None]
    assert [image.columns["birads"] for image in images] == ["2", "2", "2", "2", "4a", "0", ""]
    assert [image.read_as_benign for image in images] == [True] * 4 + [False] * 3


@pytest.mark.parametrize(
    "cells",
    [
        ["2021-03-28", "2021-03-01"],
        ["20210328.0", "202103"],
        ["2021/3/28 09:30", "2021-03"],
        ["28.03.2021", "01.03.2021"],
        ["3/28/2021", "3/1/2021"],
        ["28-Mar-2021", "March 1, 2021"],
    ],
)
def test_dates_are_read_as_iso_dates(tmp_path, cells):
    images = load_dataset(column(tmp_path, "Study date", cells))
    assert [image.columns["study_date"] for image in images] == ["2021-03-28", "2021-03-01"]


def test_no_spelling_of_a_held_out_role_is_trained_on(tmp_path):
    column(tmp_path, "role", ["Training", "", "Testing", "TEST set", "ｈｏｌｄ-out", "val"])
    assert names(load_datasets([tmp_path], training=True)) == ["0.png", "1.png"]
    assert names(load_dataset(tmp_path, "role=testing")) == ["2.png", "3.png", "4.png"]
    column(tmp_path, "role", ["train", "tset"])
    with pytest.raises(InputError, match=r"1\.png: its role is 'tset'"):
        load_datasets([tmp_path], training=True)
    assert names(load_datasets([tmp_path], "role=tset", training=True)) == ["1.png"]


def test_the_spellings_of_an_id_are_one_patient_within_and_across_datasets(tmp_path):
    first = dataset(tmp_path / "x", "image,patient\na,P1\nb,p1\nc,7\nd,7.0\ne,AB4711042\n")
    second = dataset(tmp_path / "y", "image,patient\na,ab4711042\n")
    patients = [image.patient for image in load_datasets([first, second])]
    assert patients == ["1/P1", "1/P1", "1/7", "1/7", "AB4711042", "AB4711042"]


def test_a_box_that_starts_off_the_image_is_clipped(tmp_path):
    dataset(tmp_path, clusters="image,x0,y0,x1,y1\na.png,-26.8,-3,40,50\n")
    assert load_dataset(tmp_path)[0].clusters == (TrueCluster((0, 0, 40, 50)),)


def test_crops_say_what_they_hold_and_which_lesion_they_show(tmp_path):
    table = """image,patient,crop,marking,finding,laterality,lesion,calc_type
        a,1,yes,,worked up,Left,1,PLEOMORPHIC-FINE_LINEAR_BRANCHING
        b,1,TRUE,,,L,1.0,fine-linear branching; pleomorphic
        c,1,1,,Left_Alone,R,1,Lucent-centered
        d,1,y,normal,mass,R,,
        e,1,no,,,R,,"""
    a, b, c, d, e = images = load_dataset(dataset(tmp_path, table))
    assert [image.has_cluster for image in images] == [True, True, False, False, False]
    assert (c.left_alone, c.calc_type, d.left_alone, e.crop) == (True, ("lucent centred",), False, False)
    assert a.lesion_key == b.lesion_key != c.lesion_key
    assert set(a.calc_type) == set(b.calc_type) == {"pleomorphic", "fine linear branching"}
    assert names(load_dataset(tmp_path, "crop=yes,laterality=left")) == ["a", "b"]
    write_dataset(tmp_path / "copy", [replace(image, columns={}) for image in images])
    copies = load_dataset(tmp_path / "copy")
    for copy, image in zip(copies, images, strict=True):
        assert replace(copy, name=image.name, path=image.path, columns=image.columns) == image


def test_images_that_the_table_leaves_out_are_found_and_results_are_not(tmp_path):
    dataset(tmp_path)
    for name in ("a.png", "more/d.PNG", "notes.txt", ".hidden/e.png", "out/.calcspot/index", "out/a.png.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "IM0001").write_bytes(bytes(128) + b"DICM")
    assert unlisted_images(tmp_path) == ["IM0001", "more/d.PNG"]


def test_a_folder_that_is_no_dataset_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"it needs an images\.csv"):
        load_dataset(tmp_path)


def test_a_written_dataset_reads_back_and_its_names_stay_inside(tmp_path):
    marks = (TrueCalcification(1.5, 2, 0.2),), (TrueCluster((1, 2, 3, 4), "benign"),)
    image = LabelledImage("a", tmp_path / "archive/a.dcm", "=2+2", 0.1, "complete", "benign", *marks, {"site": "x"})
    write_dataset(tmp_path / "export", [image])
    [read] = load_dataset(tmp_path / "export")
    assert (read.name, read.path.resolve(), read.columns["site"]) == ("__/archive/a.dcm", image.path, "x")
    assert replace(read, name="a", path=image.path, columns=image.columns) == image


@pytest.mark.parametrize(
    ("only", "training", "chosen"),
    [
        (None, False, "abc"),
        (None, True, "ac"),
        ("fold=1,2", True, "c"),
        ("ROLE=Train,test", True, "ab"),
        ("fold=0,1,role=test", True, "b"),
        ("marking=partial", False, "c"),
    ],
)
def test_only_chooses_rows_and_test_rows_train_only_when_named(tmp_path, only, training, chosen):
    assert names(load_datasets([dataset(tmp_path)], only, training=training)) == [f"{name}.png" for name in chosen]


@pytest.mark.parametrize(
    ("only", "message"),
    [("site=x", "no dataset has"), ("fold=1,7", "fold=7, which no row has"), ("1", "write COLUMN=VALUE")],
)
def test_a_mistyped_only_is_refused(tmp_path, only, message):
    with pytest.raises(InputError, match=message):
        load_dataset(dataset(tmp_path), only)


def test_a_column_that_one_dataset_lacks_does_not_filter_it(tmp_path):
    folders = dataset(tmp_path / "one"), dataset(tmp_path / "two", "image,patient,role\na.png,1,train\nb.png,2,test\n")
    assert names(load_datasets(folders, "fold=0", training=True)) == ["1/a.png", "2/a.png"]


@pytest.mark.parametrize(
    ("patient", "people"), [("7", 2), ("patient_00007", 2), ("fd746d25eb40b3dc", 1), ("4711042", 1)]
)
def test_counters_belong_to_their_dataset_and_long_ids_to_their_patient(tmp_path, patient, people):
    folders = [dataset(tmp_path / name, f"image,patient\na.png,{patient}\n") for name in "xy"]
    assert len({image.patient for image in load_datasets(folders)}) == people


@given(st.lists(st.integers(0, 30), min_size=5, unique=True), st.integers(2, 5), st.integers(0, 9))
def test_folds_keep_each_patient_whole_and_share_out_the_clusters(patients, k, seed):
    cluster = (TrueCluster((0, 0, 1, 1)),)
    images = [LabelledImage(view, Path(), str(p), clusters=cluster * (p % 3 == 0)) for view in "ab" for p in patients]
    folds = patient_folds(images, k, seed).tolist()
    assert folds[: len(patients)] == folds[len(patients) :]
    assert set(folds) == set(range(k))
    with_clusters = Counter(fold for fold, image in zip(folds, images, strict=True) if image.clusters)
    assert max(with_clusters.values(), default=0) - min(with_clusters[fold] for fold in range(k)) <= 2


def test_more_folds_than_patients_are_refused(tmp_path):
    with pytest.raises(InputError, match="3 patients into 4 folds"):
        patient_folds(load_dataset(dataset(tmp_path)), 4)


@pytest.mark.parametrize("corners", ["xmin,ymin,xmax,ymax", "X1,Y1,X2,Y2", "Left,Top,Right,Bottom"])
def test_other_usual_column_names_read_alike(tmp_path, corners):
    (tmp_path / "images.csv").write_text("Filename,Patient ID,Side,lesion,crop\na.png,P1,Left,1,yes\n")
    (tmp_path / "clusters.csv").write_text(f"file,{corners},pathology\na.png,10,20,30,40,malignant\n")
    (crop,) = load_dataset(tmp_path, "side=left")
    assert (crop.name, crop.lesion_key, crop.columns["laterality"]) == ("a.png", ("P1", "L", "1"), "L")
    assert (crop.clusters[0].box, crop.pathology) == ((10, 20, 30, 40), "malignant")


def test_fractions_of_the_image_are_no_coordinates(tmp_path):
    (tmp_path / "images.csv").write_text("image,patient\na.png,P1\n")
    (tmp_path / "calcifications.csv").write_text("image,x,y\na.png,0.4,0.7\n")
    with pytest.raises(InputError, match=r"row 2: .*fractions"):
        load_dataset(tmp_path)
