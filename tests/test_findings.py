import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import calcspot
from calcspot.findings import NOTHING_MARKED, Calcification, Cluster, Findings, Landmarks, Measurements
from calcspot.imaging.frame import Frame

ALONE = Calcification(3, 2, 0.9, True, outline=((2, 1), (4, 1), (4, 3), (2, 3)))
MEMBER = Calcification(20, 20, 0.3, False, diameter_mm=0.5)
POINT = Calcification(39, 0, 0.2, False)
MEASURED = Measurements(2, 3.0, 10.0, 0.4, 0.1, 0.9, morphology="punctate")
FINDINGS = Findings(
    (ALONE, MEMBER, POINT),
    (
        Cluster((0, 0, 25, 25), 0.6, False, (ALONE, MEMBER), measurements=MEASURED, malignancy=0.25),
        Cluster((35, 0, 39, 4), 0.2, False, (POINT,), "scattered"),
    ),
    shape=(32, 40),
    spacing_mm=(0.1, 0.1),
).at_threshold(0.5)
IMAGE = calcspot.Mammogram(np.random.default_rng(0).random((32, 40)), 0.1)


@pytest.mark.parametrize(("threshold", "clusters", "specks"), [(0.2, 2, 3), (0.6, 1, 2), (0.61, 0, 1)])
def test_members_follow_their_cluster_and_other_marks_stay(threshold, clusters, specks):
    findings = FINDINGS.at_threshold(threshold)
    assert (len(findings.clusters), len(findings.calcifications), findings.threshold) == (clusters, specks, threshold)
    assert {each for cluster in findings.all_clusters for each in cluster.calcifications} == {
        *findings.all_calcifications
    }
    assert findings.at_threshold(0.5) == FINDINGS


@pytest.mark.parametrize("threshold", [float("nan"), float("inf"), "0.5", None, True])
def test_a_threshold_must_be_a_number(threshold):
    with pytest.raises(calcspot.InputError, match="give a finite number"):
        FINDINGS.at_threshold(threshold)


def test_a_percentage_is_refused_as_a_threshold_unless_the_scale_is_another():
    for findings in (FINDINGS, Findings(threshold=0.3), FINDINGS.at_threshold(1.5)):
        with pytest.raises(calcspot.InputError, match="from 0 to 1"):
            findings.at_threshold(50)
    assert len(Findings(all_clusters=(Cluster((0, 0, 1, 1), 80, False),)).at_threshold(50).clusters) == 1


def test_the_mask_labels_outlines_disks_and_points():
    mask = FINDINGS.at_threshold(0).mask()
    assert (mask.shape, mask.dtype) == ((32, 40), np.uint16)
    assert (mask[1:4, 2:5] == 1).all() and (mask == 1).sum() == 9
    assert np.ptp(np.argwhere(mask == 2), axis=0).tolist() == [4, 4]
    assert np.argwhere(mask == 3).tolist() == [[0, 39]]
    assert set(np.unique(FINDINGS.mask())) == {0, 1, 2}


@pytest.mark.parametrize("zoom", [1, 2, 4])
def test_a_calcification_has_one_area_whatever_the_size_of_the_pixels(zoom):
    frame = Frame.of_resize((40 * zoom, 32 * zoom), (40, 32))
    findings = frame.findings_to_stored(replace(FINDINGS, spacing_mm=(0.1 / zoom,) * 2), 40 * zoom, 32 * zoom)
    assert (findings.mask() == 1).sum() / zoom**2 == pytest.approx(9, rel=0.05)


def test_a_calcification_inside_another_keeps_its_label():
    findings = replace(FINDINGS, all_calcifications=(ALONE, Calcification(4, 3, 0.1, True)))
    assert np.bincount(findings.mask().ravel())[1:].tolist() == [8, 1]


def test_a_mask_needs_the_size_of_the_image():
    with pytest.raises(calcspot.InputError, match="how large"):
        Findings().mask()


def test_the_frame_has_a_flat_row_for_each_marked_cluster():
    frame = FINDINGS.at_threshold(0).to_frame()
    assert frame[["cluster", "score", "x1"]].to_numpy().tolist() == [[1, 0.6, 25], [2, 0.2, 39]]
    assert frame.loc[0, ["malignancy", "count", "morphology"]].tolist() == [0.25, 2, "punctate"]
    assert pd.isna(frame.loc[1, "extent_mm"])
    assert set(vars(MEASURED)) <= set(frame.columns)
    assert Findings().to_frame().dtypes.equals(frame.dtypes)


def test_the_plot_frames_marked_clusters_and_shows_warnings():
    figure = replace(FINDINGS, warnings=("30% is $clipped$",)).plot(IMAGE)
    figure.canvas.draw()
    (ax,) = figure.axes
    assert [patch.get_bbox().extents.tolist() for patch in ax.patches] == [[0, 0, 25, 25]]
    assert ax.collections[0].get_offsets().tolist() == [[3, 2], [20, 20]]
    assert "Warning: 30% is $clipped$" in ax.get_title()
    assert FINDINGS.plot(IMAGE, ax=ax) is figure
    pyplot.close(figure)


@pytest.mark.parametrize("image", [IMAGE.pixels, calcspot.Mammogram(IMAGE.pixels.T, 0.1)])
def test_the_plot_refuses_another_image(image):
    with pytest.raises(calcspot.InputError, match="the image that detect was given"):
        FINDINGS.plot(image)


def test_findings_show_themselves_briefly():
    assert repr(FINDINGS) == "Findings(1 of 2 clusters marked, 2 of 3 calcifications marked, threshold=0.5)"
    assert repr(FINDINGS.clusters) == "[Cluster(box=(0, 0, 25, 25), score=0.600, marked=True, 2 calcifications)]"
    assert "<td>punctate</td>" in FINDINGS._repr_html_()
    empty = Findings(warnings=("<b>",))._repr_html_()
    assert NOTHING_MARKED in empty and "&lt;b&gt;" in empty


def test_the_types_load_no_library():
    code = "import sys, calcspot.findings; sys.exit(bool({'numpy', 'pandas', 'matplotlib', 'cv2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_frame_mirrors_the_landmarks_and_keeps_all_else():
    findings = replace(FINDINGS, artery_length_mm=12.0, landmarks=Landmarks((30, 10), ((0, 20), (10, 0)), "left", 1))
    stored = Frame((79, 0), (-2, 2)).findings_to_stored(findings, 80, 64)
    assert stored.landmarks == Landmarks((19, 20), ((79, 40), (59, 0)), "right", 77)
    assert (stored.shape, stored.artery_length_mm, stored.clusters[0].malignancy) == ((64, 80), 12, 0.25)
