from dataclasses import replace

import numpy as np
import pytest
from helpers.dicom_files import write_dicom

from calcspot import InputError, Mammogram
from calcspot.simulation.lesion_phantom import phantom_breast
from calcspot.simulation.phantom import phantom_case
from calcspot.workflows.study import detect_study


@pytest.fixture(scope="module")
def images():
    """The left CC and MLO views, with one lesion."""
    return [view.image for view in phantom_case(0, small=True)[1::2]]


def with_header(image, **fields):
    return Mammogram(image.pixels, image.spacing_mm, header=replace(image.header, **fields))


@pytest.mark.parametrize(("seed", "side"), [(0, "L"), (1, "R")])
def test_lesions_placed_in_three_dimensions_are_joined_and_placed(seed, side):
    breast = phantom_breast(seed, 2, side)
    study = detect_study(view.image for view in breast.views)
    joined = [lesion for lesion in study.lesions if lesion.views == ("CC", "MLO")]
    assert len(joined) == 2
    for place, *truths in zip(breast.lesions, *(view.clusters for view in breast.views), strict=True):
        centres = [np.reshape(truth.box, (2, 2)).mean(axis=0) for truth in truths]
        (lesion,) = (
            each for each in joined if np.allclose([s.cluster.centre for s in each.sightings], centres, atol=60)
        )
        bearing = complex(*lesion.offset_mm) / complex(place.outer_mm, place.upper_mm)
        assert abs(np.angle(bearing, deg=True)) < 30  # an hour
    frame = study.to_frame()
    assert frame["lesion"].tolist() == [lesion.number for lesion in study.lesions]
    assert frame.loc[joined[0].number - 1, ["laterality", "views"]].tolist() == [side, "CC MLO"]
    assert "breast-diagram" in study._repr_html_()


def test_arrays_are_joined_once_their_views_are_given(images):
    arrays = [Mammogram(image.pixels, image.spacing_mm) for image in images]
    assert "2 images of unknown side or view" in repr(detect_study(arrays))
    study = detect_study(arrays, views=["L CC", "l-mlo"])
    assert [each.image for each in study.lesions[0].sightings] == ["0", "1"]
    assert study.lesions[0].sightings[1].cluster in study.findings[1].all_clusters
    assert arrays[0].header.view is None


def test_a_copy_counts_once_and_tomosynthesis_is_set_aside(images, tmp_path):
    slice_file = write_dicom(tmp_path / "slice", images[0].pixels, ImageType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS"])
    study = detect_study([images[0], images[0], slice_file], threshold=0.1)
    assert (len(study.analysed), len(study.set_aside), dict(study.duplicates)) == (1, 1, {"1": "0"})
    assert (study.findings[0].threshold, study.findings[2]) == (0.1, None)


def test_a_prior_gives_each_lesion_its_change(images):
    earlier = [with_header(image, study_date="2024-03-01") for image in images]
    study = detect_study(images, prior=earlier[::-1])
    [lesion] = study.lesions
    assert [each.comparison.prior_image for each in lesion.sightings if each.cluster.marked] == ["prior 1", "prior 0"]
    assert study.to_frame().loc[0, ["change", "prior_date"]].tolist() == ["seen before", "2024-03-01"]
    assert "seen before on 2024-03-01" in study._repr_html_()
    with pytest.raises(InputError, match="swap the two"):
        detect_study(earlier[:1], prior=[with_header(images[0], study_date="2025-01-01")])


def test_arrays_are_compared_in_the_order_of_their_views_or_if_they_are_alone(images):
    arrays = [Mammogram(image.pixels, image.spacing_mm) for image in images]
    assert detect_study(arrays, views=["L CC", "L MLO"], prior=arrays).lesions[0].change == "seen before"
    assert detect_study(arrays[:1], prior=arrays[:1]).lesions[0].change == "seen before"
    assert detect_study(arrays[:1], prior=arrays).lesions[0].change_reason == "its side or view is not known"
    other_breast = detect_study(arrays[:1], views=["L CC"], prior=arrays[:1], prior_views=["R CC"])
    assert other_breast.lesions[0].change == "not comparable"


def test_two_exams_are_refused(images):
    with pytest.raises(InputError, match="of 2 exams"):
        detect_study([with_header(image, patient_id="1", study_date=f"202{n}-01-01") for n, image in enumerate(images)])


def test_two_dates_are_refused_without_any_ids(images):
    with pytest.raises(InputError, match="of 2 exams"):
        detect_study([with_header(image, study_date=f"202{n}-01-01") for n, image in enumerate(images)])


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ([], {}, "no ordinary mammogram"),
        ("folder", {}, "a list of one exam's images"),
        (["missing.dcm"], {}, r"images\[0\]: .*missing.dcm"),
        (["missing.dcm"], {"views": []}, "give one for each"),
        ([Mammogram(np.eye(64), 0.1)], {"views": ["CC"]}, "such as 'L CC'"),
    ],
)
def test_what_cannot_be_analysed_is_an_error_and_never_an_empty_study(given, options, message):
    with pytest.raises(InputError, match=message):
        detect_study(given, **options)
