"""One description of a view: its side, projection, modifiers and angle, and whether a place can be told from it.

Vendors state these in several places, which may disagree. Where they do, or where the view is no standard one, the
marks are kept, and no place is given.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from calcspot.mammogram import Header, ImageKind

STANDARD_VIEWS = ("CC", "MLO", "ML", "LM")
VIEWS = (*STANDARD_VIEWS, "LMO", "FB", "SIO", "ISO", "XCCL", "XCCM")

MAGNIFIED, SPOT, IMPLANT_DISPLACED = "magnification", "spot compression", "implant displaced"
# The abbreviations of the ACR's labels, such as RMLOID. M and S stand before the view, as in LSCC.
_SUFFIXES = {
    "ID": IMPLANT_DISPLACED,
    "CV": "cleavage",
    "AT": "axillary tail",
    "AX": "axillary tissue",
    "TAN": "tangential",
    "NP": "nipple in profile",
    "AC": "anterior compression",
    "IMF": "inframammary fold",
    **dict.fromkeys(("RL", "RM", "RS", "RI"), "rolled"),
}
_PREFIXES = {"M": MAGNIFIED, "S": SPOT}
_MODIFIER_WORDS = {
    MAGNIFIED: "(?<!I)MAG(NIF[A-Z]*)?",
    SPOT: "SPO?T(MAG)?",
    IMPLANT_DISPLACED: "EKLUND|IMPLANT DISPLACED",
    "cleavage": "CLEAVAGE",
    "axillary tail": "AXILLARY TAIL",
    "tangential": "TANGENTIAL",
    "rolled": "ROLLED",
}
_VIEWS_IN_WORDS = {
    "MLO": "MEDIO ?LATERAL OBLIQUE",
    "CC": "CRANIO ?CAUDAL",
}
_SIDE_WORDS = {"L": "L", "LT": "L", "LEFT": "L", "R": "R", "RT": "R", "RIGHT": "R"}
_SUFFIX = "|".join(_SUFFIXES)
_LABEL = re.compile(rf"([LR])??([MS]{{0,2}}?)({'|'.join(VIEWS)})((?:{_SUFFIX}|SPOT|MAG)*)")
_LABEL_WITHOUT_VIEW = re.compile(r"([LR])?(CV|AT|TAN)")
_OPPOSITE = {"L": "R", "R": "L"}
_OBLIQUE_FROM_DEGREES = 20


class ViewName(NamedTuple):
    """What one attribute, or a user, says of a view."""

    side: str | None = None
    view: str | None = None
    modifiers: frozenset[str] = frozenset()


@lru_cache(256)
def parse_view(label: str) -> ViewName:
    """Read a label such as "LCC", "L-MLO", "RMLOID" or "R MAMMOGRAPHY,CC". One that names two sides names none."""
    words = " ".join(re.findall("[A-Z0-9]+", label.upper()))
    for view, pattern in _VIEWS_IN_WORDS.items():
        words = re.sub(pattern, view, words)
    modifiers = {name for name, pattern in _MODIFIER_WORDS.items() if re.search(rf"(?:{pattern})\b", words)}
    tokens = words.split()
    sides, views = {_SIDE_WORDS.get(token) for token in tokens}, set()
    for side, prefixes, view, suffixes in (found.groups() for found in map(_LABEL.fullmatch, tokens) if found):
        sides.add(side)
        views.add(view)
        modifiers.update(_PREFIXES[prefix] for prefix in prefixes)
        modifiers.update(_SUFFIXES.get(suffix, "") for suffix in re.findall(f"SPOT|MAG|{_SUFFIX}", suffixes))
    if views:  # by themselves, AT and ID are words
        modifiers.update(_SUFFIXES.get(token, "") for token in tokens[-2:])
    elif found := _LABEL_WITHOUT_VIEW.fullmatch("".join(tokens)):
        sides.add(found[1])
        modifiers.add(_SUFFIXES[found[2]])
    return ViewName(_only(sides - {None}), _only(views), frozenset(modifiers - {""}))


def _only(values: set[str | None]) -> str | None:
    return next(iter(values)) if len(values) == 1 else None


def with_view(header: Header, statements: Mapping[str, ViewName]) -> Header:
    """The header with the view that these attributes state, by name. Where they disagree, the first counts."""
    sides = {source: name.side for source, name in statements.items() if name.side}
    views = {source: name.view for source, name in statements.items() if name.view}
    return replace(
        header,
        laterality=next(iter(sides.values()), None),
        view=next(iter(views.values()), None),
        view_modifiers=tuple(sorted({modifier for name in statements.values() for modifier in name.modifiers})),
        view_conflicts=(*_conflict("side", sides), *_conflict("view", views)),
    )


def _conflict(subject: str, stated: Mapping[str, str]) -> tuple[str, ...]:
    known = {source: value for source, value in stated.items() if value in (*_OPPOSITE, *VIEWS)}
    first_sources = {value: source for source, value in reversed(known.items())}
    if len(first_sources) < 2:
        return ()
    said = " and ".join(f"{source} says {value}" for source, value in known.items() if source == first_sources[value])
    return (f"the {subject} is in conflict: {said}",)


def with_given(
    header: Header, *, laterality: str | None = None, view: str | None = None, image_kind: ImageKind | None = None
) -> Header:
    """The header with what a user or a dataset says. A side or view replaces the file's; a kind only fills a gap."""
    name = parse_view(view or "")
    laterality = laterality or name.side
    settled = tuple(f"the {subject} " for subject, given in (("side", laterality), ("view", view)) if given)
    return replace(
        header,
        laterality=laterality or header.laterality,
        view=name.view or (view or "").upper() or header.view,
        view_modifiers=tuple(sorted({*header.view_modifiers, *name.modifiers})),
        view_conflicts=tuple(conflict for conflict in header.view_conflicts if not conflict.startswith(settled)),
        image_kind=header.image_kind or image_kind,
    )


def is_same_view(first: Header, second: Header) -> bool:
    """Whether both are known to show one breast in one projection, with the same modifiers."""
    described = [(header.laterality, header.view, header.view_modifiers) for header in (first, second)]
    disputed = any(map(conflicts_of, (first, second)))
    return described[0] == described[1] and first.laterality in _OPPOSITE and bool(first.view) and not disputed


def reasons_for_no_place(header: Header) -> tuple[str, ...]:
    """Why the header alone rules out measuring a place in this image, as clauses. Most images have none."""
    unusual = header.view_modifiers if header.view in (*STANDARD_VIEWS, None) else (header.view, *header.view_modifiers)
    return conflicts_of(header) + ((f"it is no standard view ({', '.join(map(str, unusual))})",) if unusual else ())


def conflicts_of(header: Header) -> tuple[str, ...]:
    """What the header says of the side and the view that cannot all be true."""
    conflicts = list(header.view_conflicts)
    side, view, angle = header.laterality, header.view, header.angle_degrees
    # Along the chest wall, a CC runs across the body, and an MLO down and inwards or up and outwards.
    along_wall = next((way for way in header.orientation or () if way[:1] not in "AP"), "")
    stated = "Patient Orientation " + "\\".join(header.orientation or ())
    if along_wall and view in STANDARD_VIEWS:
        if along_wall[0] in "HF" if view == "CC" else {*along_wall}.isdisjoint("HF"):
            conflicts.append(f"the view is in conflict: it is labelled {view}, which {stated} rules out")
        elif view == "MLO" and side in _OPPOSITE and {*along_wall} in ({"F", side}, {"H", _OPPOSITE[side]}):
            conflicts.append(f"the side is in conflict: it is labelled {side}, and {stated} says {_OPPOSITE[side]}")
    # An angle of 0 is also what is written for an unknown one.
    if angle and view in ("CC", "MLO") and (angle >= _OBLIQUE_FROM_DEGREES) != (view == "MLO"):
        conflicts.append(f"the view is in conflict: it is labelled {view}, and was taken at {angle:.0f} degrees")
    return tuple(conflicts)
