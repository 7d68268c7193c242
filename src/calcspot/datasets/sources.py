"""The public data sets' credit and terms, which follow their images into any folder and onto a model's card."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from calcspot.datasets.truth import LabelledImage


class Source(NamedTuple):
    """`pattern` matches "patient name" of this source's images."""

    name: str
    credit: str
    terms: str
    pattern: str


OWN_DATA = Source("Own data", "", "its owner's terms", "")
SOURCES = (
    Source("INbreast", "Moreira et al., 2012", "research use only", r"[0-9a-f]{16} (.*/)?[235]\d{7}[._]"),
    Source("mini-MIAS", "Suckling et al., 1994", "research use only", r".*[ /]mdb\d{3}\."),
    Source(
        "CBIS-DDSM",
        "Lee et al., 2017",
        "CC BY 3.0",
        r".*P_\d{5}_(LEFT|RIGHT)_(CC|MLO)|P_\d{5} .*1\.3\.6\.1\.4\.1\.9590\.",
    ),
    Source("CDD-CESM", "Khaled et al., 2022", "CC BY 4.0", r"cdd-\w+ (.*/)?cdd-"),
    Source("MONAI's Hologic images", "MONAI's breast density bundle", "Apache-2.0", r"hologic-\w+ (.*/)?hologic-"),
    Source(
        "RSNA 2022", "RSNA Screening Mammography Breast Cancer Detection", "non-commercial use", r"rsna-\d+ (.*/)?rsna-"
    ),
    Source("Emory", "Emory HITI Lab", "MIT", r"emory-\d+ (.*/)?emory-"),
    OWN_DATA,
)


def source_of(image: LabelledImage) -> Source:
    return next(source for source in SOURCES if re.match(source.pattern, f"{image.patient} {image.name}"))


def by_source(images: Iterable[LabelledImage]) -> dict[Source, list[LabelledImage]]:
    groups = defaultdict(list)
    for image in images:
        groups[source_of(image)].append(image)
    return groups


def source_names(images: Iterable[LabelledImage]) -> str:
    """Such as "INbreast and mini-MIAS"."""
    return " and ".join(source.name for source in by_source(images))
