"""What every DICOM object that calcspot writes has: UIDs, a series, and its maker."""

from typing import Any, NamedTuple, Self

from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from calcspot import __version__
from calcspot.reading.refusals import MANUFACTURER


class Reference(NamedTuple):
    """The UIDs that find an object within its study."""

    sop_class: str
    series: str
    instance: str

    @classmethod
    def to(cls, dataset: Dataset) -> Self:
        return cls(str(dataset.SOPClassUID), str(dataset.SeriesInstanceUID), str(dataset.SOPInstanceUID))


def new_object(series_number: int, description: str) -> dict[str, Any]:
    """The arguments that every highdicom class takes, for an object in a new series of its own."""
    return {
        "series_instance_uid": new_uid(),
        "series_number": series_number,
        "series_description": f"{MANUFACTURER} {description} (research)",
        "sop_instance_uid": new_uid(),
        "instance_number": 1,
        "manufacturer": MANUFACTURER,
        "manufacturer_model_name": MANUFACTURER,
        "software_versions": __version__,
        "device_serial_number": "none",
        "content_qualification": "RESEARCH",
        "specific_character_set": "ISO_IR 192",
        "transfer_syntax_uid": ExplicitVRLittleEndian,
    }


def new_uid() -> str:
    """A UID under 2.25, which needs no registered root."""
    return generate_uid(prefix=None)


def item(**attributes: Any) -> Dataset:
    """A dataset of these attributes, by keyword."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset
