from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
from helpers.other_exams import cut_out, erased, pasted, repositioned, with_pixels

import calcspot
from calcspot.lesions import Comparison
from calcspot.lesions import change as words
from calcspot.priors import compare_studies, register
from calcspot.priors.constellation import find_constellation
from calcspot.priors.place import EVIDENCE
from calcspot.simulation.phantom import phantom_case
from calcspot.studies.orientation import Turn
from calcspot.studies.study import Study
from calcspot.workflows.detect import analysed_result


@pytest.fixture(scope="module")
def image():
    """A left CC view with one cluster."""
    return phantom_case(0, small=True)[1].image


@pytest.fixture(scope="module")
def study(image):
    return study_of("now", image)


@pytest.fixture(scope="module")
def cluster(study):
    return study.lesions[0].sightings[0].cluster


@pytest.fixture(scope="module")
def cleared(image, study):
    return erased(image, study.views[0].findings.calcifications)


def study_of(name, image):
    return Study.of([analysed_result(name, image, calcspot.detect(image), calcspot.load_model())])


@pytest.fixture
def against(image, study):
    def lesion(prior):
        compared = compare_studies(
            study, study_of("then", prior), lambda result: prior if result.image == "then" else image
        )
        assert [(each.score, each.extent_mm) for each in compared.lesions] == [
            (each.score, each.extent_mm) for each in study.lesions
        ]
        return compared.lesions[0]

    return lesion


def moved(image):
    return repositioned(image, np.random.default_rng(1))


def test_a_cluster_is_found_again_in_a_repositioned_copy(image, cluster, against):
    copy = moved(image)
    lesion = against(copy.image)
    assert lesion.change == "seen before"
    assert lesion.prior_extent_mm == pytest.approx(lesion.extent_mm, rel=0.25)
    found, place = lesion.sightings[0].comparison, copy.place_of(cluster.centre)
    assert np.array(found.to_prior) @ (*cluster.centre, 1) == pytest.approx(place, abs=8)
    assert np.reshape(found.prior_box, (2, 2)).mean(axis=0) == pytest.approx(place, abs=10)


def test_a_cluster_that_was_not_there_is_new(cleared, against):
    lesion = against(moved(cleared).image)
    assert (lesion.change, lesion.prior_extent_mm) == ("new", None) and lesion.prior_calcifications < 3


def test_a_cluster_that_had_half_the_specks_has_increased(image, cluster, against):
    members = sorted(cluster.calcifications, key=lambda speck: speck.score)
    lesion = against(moved(erased(image, members[: len(members) // 2 + 1])).image)
    assert lesion.change == "increased" and 3 <= lesion.prior_calcifications <= 0.6 * len(members)


@pytest.mark.parametrize("offset_mm", [0, 11])
def test_another_cluster_at_or_near_the_place_makes_it_neither_old_nor_new(image, cluster, cleared, against, offset_mm):
    other = np.rot90(cut_out(image, cluster.calcifications, image.spacing_mm[0]))[::-1]
    prior, _ = pasted(cleared, other, np.add(cluster.centre, (0, offset_mm / image.spacing_mm[0])))
    assert against(prior).change_reason == words.OTHER_SPECKS


def test_another_womans_image_is_not_comparable(against):
    lesion = against(phantom_case(3, small=True)[1].image)
    assert (lesion.change, lesion.change_reason, lesion.prior_calcifications) == (
        "not comparable",
        words.OTHER_TISSUE,
        None,
    )


def test_the_tissue_does_not_match_where_it_was_replaced():
    fibres = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((500, 400), np.float32), (0, 0), 3)
    breast = np.hypot(*(np.indices(fibres.shape) - np.array([250, 0])[:, None, None])) < 230
    scarred = fibres.copy()
    scarred[100:200, 50:150] = fibres[300:400, 250:350]
    now, then = (calcspot.Mammogram(breast * (1 + each), 0.4, tissue_bright=True) for each in (fibres, scarred))
    registration = register(now, then)
    assert (registration.matches_at((100, 150)), registration.matches_at((100, 330))) == (False, True)


def test_a_place_that_was_cut_off_is_not_comparable(image, cluster, against):
    front = image.pixels[:, round(cluster.centre[0]) :]
    prior = calcspot.Mammogram(front, image.spacing_mm, header=image.header, is_crop=True)
    assert against(prior).change_reason == words.OUTSIDE


@pytest.mark.parametrize(
    "spoil",
    [
        lambda pixels: (cv2.GaussianBlur(pixels, (0, 0), 4), 1),
        lambda pixels: (cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA), 4),
        lambda pixels: (pixels * np.random.default_rng(0).normal(1, 0.4, pixels.shape), 1),
    ],
    ids=["blurred", "coarse", "noisy"],
)
def test_an_image_that_could_not_have_shown_the_specks_does_not_make_them_new(cleared, against, spoil):
    pixels, zoom = spoil(cleared.pixels)
    assert against(with_pixels(cleared, pixels, zoom * cleared.spacing_mm[0])).change_reason == words.TOO_POOR


@pytest.mark.parametrize("turn", [Turn(*flags) for flags in product((False, True), repeat=3)])
def test_an_image_is_registered_however_it_is_stored(image, cluster, turn):
    prior = calcspot.Mammogram(np.ascontiguousarray(turn.apply(image.pixels)), image.spacing_mm, tissue_bright=True)
    registration = register(image, prior)
    assert registration.matches
    assert registration.to_prior(cluster.centre) == pytest.approx(
        turn.place(cluster.centre, image.width, image.height), abs=4
    )


@pytest.mark.parametrize("side", [32, 90, 300])
def test_crops_are_registered_or_said_not_to_match(image, cluster, side):
    x, y = np.rint(cluster.centre).astype(int).clip(side // 2) - side // 2
    crop = with_pixels(image, image.pixels[y : y + side, x : x + side])
    assert register(crop, crop).to_prior((10, 20))[0] == pytest.approx((10, 20), abs=3)
    assert not register(crop, phantom_case(3, small=True)[1].image).matches


def test_a_constellation_is_evidence_but_a_crowd_that_holds_it_by_chance_is_not():
    rng = np.random.default_rng(0)

    def scattered(count, side_mm):
        return rng.uniform(0, side_mm, (count, 2)) @ (1, 1j)

    specks = scattered(8, 6)
    found = find_constellation(specks, np.r_[1.05 * specks + 3 - 2j + scattered(8, 0.2), scattered(20, 30)], 3)
    assert found.evidence > EVIDENCE and found.matrix[:, 2] == pytest.approx((3.1, -1.9), abs=0.3)
    assert (
        max(find_constellation(specks, scattered(count, 8), 0.5).evidence for count in (8, 20, 50, 200) * 5) < EVIDENCE
    )


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (("new", "not comparable"), "new"),
        (("not comparable", "seen before"), "seen before"),
        (("seen before", "increased"), "increased"),
        (("seen before", "new"), "not comparable"),
    ],
)
def test_a_lesion_that_is_new_in_one_view_is_never_old(changes, said):
    one = Comparison("a", 0, "new")
    assert words.deciding([replace(one, change=change) for change in changes]).change == said
