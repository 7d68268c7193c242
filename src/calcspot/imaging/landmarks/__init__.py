"""The nipple and the pectoral muscle, which a lesion's place is measured from."""

from calcspot.findings import Landmarks
from calcspot.imaging.breast import Breast
from calcspot.imaging.landmarks.nipple import find_nipple, nipple_features, trace_skin_line
from calcspot.imaging.landmarks.pectoral import find_pectoral_line

VIEWS_WITH_MUSCLE = ("MLO", "LMO", "ML", "LM")


def find_landmarks(breast: Breast, view: str | None) -> Landmarks | None:
    """The nipple, and in an oblique or lateral view the pectoral muscle, in the breast's working pixels.

    Args:
        breast: From `prepare`, with the chest wall at the left.
        view: Such as "CC" or "MLO". If it is None, an image that shows the muscle is taken for an MLO.

    Returns:
        None unless the image shows one whole breast with its chest wall at a side. A crop does not.
    """
    skin_line = trace_skin_line(breast)
    if skin_line is None:
        return None
    may_show_muscle = view is None or view in VIEWS_WITH_MUSCLE
    pectoral_line = find_pectoral_line(breast, skin_line.chest_wall_x) if may_show_muscle else None
    oblique = view in VIEWS_WITH_MUSCLE or pectoral_line is not None
    nipple = find_nipple(skin_line, nipple_features(breast, skin_line, oblique=oblique))
    return Landmarks(nipple, pectoral_line, "left", skin_line.chest_wall_x)
