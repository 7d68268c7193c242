from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from helpers.dicom_files import plain_breast
from PIL import Image

from calcspot import Calcification, Findings, Mammogram
from calcspot.grouping.clusters import make_cluster
from calcspot.reports.pictures.picture import ARTERY_COLOUR, Painter, reduce_keeping_specks
from calcspot.reports.pictures.png import encode_png
from calcspot.reports.pictures.sheet import sheet
from calcspot.storage.results import Result

# Close enough that the ring of each crosses the next.
POINTS = [(300, 500), (304, 500), (304, 505), (309, 503), (340, 530)]
SPECKS = tuple(Calcification(x, y, 0.9, True, 0.2) for x, y in POINTS)
CLUSTER = make_cluster(SPECKS, 0.9, 0.5, 0.1)
FINDINGS = Findings(SPECKS, (CLUSTER,))


def mammogram(spacing_mm=0.1, label=0):
    pixels = plain_breast(1000, 800)
    for x, y in POINTS:
        pixels[y, x] += 400
    pixels[20:40, 700:780:4] = label
    return Mammogram(pixels, spacing_mm)


def coloured(picture):
    return picture[..., 0].astype(int) - picture[..., 2] > 30


def test_a_one_pixel_speck_survives_an_eightfold_reduction():
    pixels = np.random.default_rng(0).normal(100, 1, (800, 800))
    places = np.array([(50 + 90 * step + step % 2, 57 + 91 * step) for step in range(8)])
    pixels[tuple(places.T)] += 30
    reduced = reduce_keeping_specks(pixels, 100, 100)
    assert reduced[tuple(places.T // 8)].min() > 118
    assert np.percentile(reduced, 99) < 101


@pytest.mark.parametrize("spacing_mm", [0.1, (0.1, 0.05)])
def test_rings_stand_round_the_specks_and_cover_none(spacing_mm):
    painter = Painter(mammogram(spacing_mm), FINDINGS)
    plain, marked = painter.insets(CLUSTER, 560)
    specks = plain[..., 0] > 235
    assert not coloured(plain).any()
    assert specks.sum() >= 4 * len(POINTS)
    assert (marked[specks] == plain[specks]).all()
    rows, columns = np.nonzero(specks)
    last = rows > rows.max() - 10
    y, x = int(rows[last].mean()), int(columns[last].mean())
    ring = np.argwhere(coloured(marked)[y - 25 : y + 26, x - 25 : x + 26])
    assert ring.mean(axis=0) == pytest.approx([25, 25], abs=2)


def test_the_overview_has_square_pixels_and_frames_the_cluster():
    overview = Painter(mammogram((0.1, 0.05)), FINDINGS).overview(400)
    assert overview.shape == (250, 400, 3)
    rows, columns = np.nonzero(coloured(overview))
    assert (columns.min(), columns.max(), rows.max()) == pytest.approx((290 / 2 - 4, 350 / 2 + 4, 540 / 4 + 4), abs=2)


def test_a_label_beside_the_breast_is_shown_only_on_request():
    image = mammogram(label=3000)
    assert not Painter(image, FINDINGS).overview(1000)[:60, 680:].any()
    assert Painter(image, FINDINGS, blank=False).overview(1000)[:60, 680:].any()


def test_the_sheet_makes_room_for_each_cluster():
    sheets = [
        sheet(mammogram(), Result("a", "analysed", findings=Findings(SPECKS, (CLUSTER,) * count)))
        for count in (0, 1, 4, 9)
    ]
    widths, marks = [page.shape[1] for page in sheets], [coloured(page).sum() for page in sheets]
    assert widths == sorted(set(widths)) and marks[0] == 0 < marks[1] < marks[2] < marks[3]


@pytest.mark.parametrize("long_side_px", [300, 700, 1300])
@pytest.mark.parametrize("blank", [True, False])
def test_bright_padding_is_black_and_leaves_no_rim(long_side_px, blank):
    pixels = plain_breast(1000, 800)
    padded, plain = (
        Mammogram(np.where(pixels, pixels, value), 0.1, padding=pixels == 0, tissue_bright=True) for value in (4095, 0)
    )
    pictures = [Painter(image, Findings(), blank=blank).overview(long_side_px) for image in (padded, plain)]
    assert np.array_equal(*pictures) and not pictures[0][:, -10:].any()


def test_calcified_arteries_have_a_colour_of_their_own():
    artery = Findings(tuple(replace(speck, marked=False, type="arterial") for speck in SPECKS))
    for findings, drawn in (
        (artery, True),
        (FINDINGS, False),
        (replace(artery, artery_length_mm=0), False),
        (replace(artery, all_clusters=(CLUSTER,)), False),
    ):
        overview = Painter(mammogram(), findings).overview(1000).astype(int)
        assert (np.abs(overview - ARTERY_COLOUR).max(axis=2) < 30).any() == drawn


def test_a_warning_is_on_the_sheet_and_a_small_crop_gets_a_small_one():
    plain = Result("a", "analysed", findings=Findings())
    crop = Mammogram(np.random.default_rng(0).integers(90, 110, (260, 260), np.uint8), 0.05)
    sheets = [sheet(crop, result) for result in (plain, replace(plain, warnings=("clipped",)))]
    assert [coloured(page[:70]).any() for page in sheets] == [False, True]
    assert len(sheets[0]) < len(sheets[1]) < 600


@pytest.mark.parametrize(("shape", "kind"), [((5, 7, 3), np.uint8), ((1, 9), np.uint8), ((6, 4), np.uint16)])
def test_a_png_file_reads_back_as_it_was(shape, kind):
    picture = np.random.default_rng(0).integers(0, np.iinfo(kind).max, shape, kind)
    Image.open(BytesIO(encode_png(picture))).verify()
    assert np.array_equal(Image.open(BytesIO(encode_png(picture))), picture)


def test_a_number_does_not_hide_the_inside_of_the_next_frame():
    boxes = (300, 500, 360, 560), (290, 430, 370, 490)
    painter = Painter(mammogram(), Findings((), tuple(replace(CLUSTER, box=box, calcifications=()) for box in boxes)))
    inside = np.s_[432:488, 292:368]
    assert np.array_equal(painter.overview(1000)[inside], painter.overview(1000, marks=False)[inside])
