"""mini-MIAS as downloaded: mdbNNN.pgm beside Info.txt."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from calcspot.datasets.folder import find_entry
from calcspot.datasets.tables import read_small_file, row_error
from calcspot.datasets.truth import LabelledImage, Marking, Pathology, TrueCluster, worst_pathology

SIDE_PIXELS = 1024
SPACING_MM = 0.2
MAX_BYTES = 1_000_000

_CIRCLES_OFF_THE_BREAST = ("mdb212", "mdb214")
_FILM = re.compile(r"mdb[0-9]{3}")
_LINE = re.compile(
    r"(?P<film>mdb[0-9]{3}) (?P<density>[fgd]) (?P<kind>calc|circ|spic|misc|arch|asym|norm)"
    r"( (?P<severity>[bm]))?( (?P<x>[0-9]{1,4}) (?P<y>[0-9]{1,4}) (?P<radius>[0-9]{1,3})| \*note ?3\*)?"
)
_PATHOLOGIES: dict[str, Pathology] = {"b": "benign", "m": "malignant"}


class _Finding(NamedTuple):
    density: str
    kind: str
    pathology: Pathology | None
    cluster: TrueCluster | None


def find_table(folder: Path) -> Path | None:
    table = find_entry(folder, "Info.txt")
    return table if table and _films(folder) else None


def read(table: Path) -> list[LabelledImage]:
    """The films that are here. One with a mass or distortion is `partial`: its calcifications were not recorded."""
    findings, films = parse_table(table), _films(table.parent)
    return [_film(name, films[name], own) for name, own in findings.items() if name in films]


def parse_table(table: Path) -> dict[str, list[_Finding]]:
    """Each film's lines. Prose round the table is passed over."""
    findings = defaultdict(list)
    text = read_small_file(table, MAX_BYTES).decode("utf-8-sig", "replace")
    for number, line in enumerate(text.splitlines(), 1):
        line = re.sub(r'[\s,;"]+', " ", line.lower()).strip()
        if not _FILM.match(line):
            continue
        if not (match := _LINE.fullmatch(line)):
            raise row_error(table, number, f"cannot read {line[:60]!r}; a line is like 'mdb209 G CALC M 647 503 87'")
        pathology, cluster = _PATHOLOGIES.get(match["severity"]), None
        if match["kind"] == "calc" and match["x"] and match["film"] not in _CIRCLES_OFF_THE_BREAST:
            x, y, radius = int(match["x"]), SIDE_PIXELS - 1 - int(match["y"]), int(match["radius"])  # y counts upwards
            if x >= SIDE_PIXELS or y < 0:
                raise row_error(table, number, f"the centre is outside the film; give x and y below {SIDE_PIXELS}")
            x0, y0, x1, y1 = (min(max(at + step, 0), SIDE_PIXELS - 1) for step in (-radius, radius) for at in (x, y))
            cluster = TrueCluster((x0, y0, x1, y1), pathology)
        findings[match["film"]].append(_Finding(match["density"].upper(), match["kind"], pathology, cluster))
    return findings


def _films(folder: Path) -> dict[str, Path]:
    files = sorted(folder.glob("[mM][dD][bB]*"))
    return {file.stem.lower(): file for file in files if file.suffix.lower() in (".pgm", ".png")}


def _film(name: str, path: Path, findings: list[_Finding]) -> LabelledImage:
    clusters = tuple(finding.cluster for finding in findings if finding.cluster)
    marking: Marking = "clusters" if len(clusters) == len(findings) else "partial"
    if all(finding.kind == "norm" for finding in findings):
        marking = "normal"
    return LabelledImage(
        name=path.name,
        path=path,
        patient=f"mias{(int(name[3:]) + 1) // 2:03}",  # films 2k - 1 and 2k are one woman's
        spacing_mm=SPACING_MM,
        image_kind="film",
        marking=marking,
        pathology=worst_pathology(finding.pathology for finding in findings if finding.kind == "calc"),
        clusters=clusters,
        columns={"view": "MLO", "density": findings[0].density, "class": findings[0].kind.upper()},
    )
