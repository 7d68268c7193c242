import cv2
import numpy as np

from calcspot.methods.outlines import ray_outlines


def test_a_lone_outline_reaches_as_far_as_its_rays():
    (outline,) = ray_outlines(np.array([[10, 20]]), np.full((1, 8), 3.0))
    np.testing.assert_allclose(np.linalg.norm(np.subtract(outline, (10, 20)), axis=1), 3)


def test_no_outline_encloses_another_calcification():
    random = np.random.default_rng(0)
    points = np.unique(random.integers(0, 40, (60, 2)), axis=0)
    for own, outline in enumerate(ray_outlines(points, random.uniform(1, 8, (len(points), 8)))):
        inside = [cv2.pointPolygonTest(np.float32(outline), point, False) >= 0 for point in points.tolist()]
        assert np.flatnonzero(inside).tolist() == [own]
