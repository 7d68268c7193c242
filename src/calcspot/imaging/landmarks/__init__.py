"""The nipple and the pectoral muscle, which a lesion's place is measured from."""

from dataclasses import replace

from calcspot.findings import Landmarks
from calcspot.imaging.breast import Breast
from calcspot.imaging.landmarks.nipple import find_nipple, nipple_features, trace_skin_line
from calcspot.imaging.landmarks.pectoral import find_muscle
from calcspot.imaging.landmarks.posture import find_wall, from_working, log_odds, posture_features, turned
from calcspot.mammogram import NO_PLACE, Header
from calcspot.studies.orientation import Posture, Turn, doubt_from_pixels, upright_turn
from calcspot.studies.view import reasons_for_no_place


def find_landmarks(breast: Breast, header: Header) -> tuple[Landmarks | None, tuple[str, ...]]:
    """The nipple, and in an oblique or lateral view the pectoral muscle, whichever way the image is stored.

    Args:
        breast: From `prepare`.
        header: If it states no view, an image that shows the muscle is taken for an MLO.

    Returns:
        The landmarks in the breast's working pixels, and warnings. There are no landmarks unless the image shows one
        whole breast, which a crop does not, nor where the warnings say why no place can be told.
    """
    if reasons := reasons_for_no_place(header):
        return None, tuple(NO_PLACE + reason for reason in reasons)
    wall = find_wall(turned(breast, Turn()))
    ways = [turned(breast, replace(wall, flip_y=flip_y)) for flip_y in (False, True)]
    if (skin_line := trace_skin_line(ways[0])) is None:
        return None, ()
    muscles = [find_muscle(way, skin_line.chest_wall_x) for way in ways]
    features = posture_features(ways[0], *(muscle.evidence for muscle in muscles))
    posture = Posture(wall, *map(log_odds, features))
    # The nipple may lie beyond a cut end. Only an oblique view runs on, into the armpit.
    if any(skin_line.ends_cut) if header.view == "CC" else skin_line.ends_cut[posture.upright > posture.upside_down]:
        return None, ()
    turn = upright_turn(header, posture)
    upright, muscle = ways[turn.flip_y], None if header.view == "CC" else muscles[turn.flip_y].line
    if doubt := doubt_from_pixels(header, posture, muscle_seen=bool(muscle)):
        return None, (NO_PLACE + doubt,)
    if turn.flip_y and (skin_line := trace_skin_line(upright)) is None:
        return None, ()
    oblique = bool(muscle) or header.view not in ("CC", None)
    nipple = find_nipple(skin_line, nipple_features(upright, skin_line, oblique=oblique))

    turn = from_working(breast, turn)
    points = [(skin_line.chest_wall_x, 0), nipple, *(muscle or ())]
    on_wall, nipple, *line = map(tuple, turn.inverse().place(points, *upright.mask.shape[::-1]).tolist())
    return Landmarks(nipple, (line[0], line[1]) if line else None, turn.left_edge, on_wall[turn.transpose]), ()
