"""A lesion in one plain sentence."""

from calcspot.lesions.change import change_phrase
from calcspot.lesions.lesion import Lesion

_BREASTS = {"L": "left breast", "R": "right breast"}


def describe(lesion: Lesion) -> str:
    """A draft sentence for a report. It says what was seen and where, and gives no verdict.

    Such as "Grouped amorphous calcifications spanning 8 mm in the left breast, upper outer quadrant at 2 o'clock,
    middle third, 54 mm from the nipple, seen in the CC and MLO views."
    """
    what = " ".join(filter(None, (lesion.distribution, lesion.morphology, "calcifications")))
    if lesion.extent_mm is not None:
        what += f" spanning {max(lesion.extent_mm, 1):.0f} mm"
    if lesion.laterality in _BREASTS:
        what += f" in the {_BREASTS[lesion.laterality]}"
    parts = [what]
    if lesion.quadrant:
        parts.append(f"{lesion.quadrant} quadrant at {lesion.clock} o'clock")
    elif lesion.clock:
        parts.append(f"at {lesion.clock} o'clock")
    elif lesion.offset_mm:
        parts.append("central")
    if lesion.depth:
        parts.append(f"{lesion.depth} third")
    if lesion.nipple_distance_mm is not None:
        parts.append(f"{lesion.nipple_distance_mm:.0f} mm from the nipple")
    if len(lesion.views) > 1:
        parts.append(f"seen in the {', '.join(lesion.views[:-1])} and {lesion.views[-1]} views")
    elif lesion.views:
        parts.append(f"seen in the {lesion.views[0]} view{' only' if lesion.sought_in else ''}")
    if lesion.change:
        parts.append(change_phrase(lesion.change, lesion.prior_date, lesion.change_reason))
    sentence = ", ".join(parts) + (f"; {lesion.place_note}" if lesion.place_note else "")
    return f"{sentence[0].upper()}{sentence[1:]}."
