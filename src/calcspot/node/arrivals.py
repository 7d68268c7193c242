"""Reading a received object's header: whose it is, and whether it can be kept."""

from pathlib import Path

from pydicom import Dataset, dcmread

from calcspot.errors import NotAnImageError, UnsupportedImageError
from calcspot.node.records import Arrival
from calcspot.node.spool import is_uid
from calcspot.reading.dicom_header import header_of
from calcspot.reading.dicom_values import sop_class, text
from calcspot.reading.refusals import check_supported, is_own_report
from calcspot.studies.study import study_id

# The statuses of C-STORE (PS3.4 table B.2-1).
STORED, OUT_OF_RESOURCES, WRONG_CLASS, UNREADABLE = 0x0000, 0xA700, 0xA900, 0xC000


class RefusedObjectError(Exception):
    """An object that the sender must keep. The message quotes nothing from it, and fits an Error Comment."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def read_arrival(path: Path) -> Arrival | None:
    """What a received file says of itself; None for one of calcspot's own reports. Its pixels are not touched."""
    try:
        attributes = dcmread(path, stop_before_pixels=True, defer_size="1 MB")
        header, has_series = header_of(attributes), bool(text(attributes, "SeriesInstanceUID"))
        stated_class, announced_class = sop_class(attributes), attributes.file_meta.MediaStorageSOPClassUID
        if is_own_report(attributes):
            return None
        lacks_series = not has_series and _is_mammogram(attributes)
    except Exception:  # damage raises every kind, and the message may quote a name
        raise RefusedObjectError(UNREADABLE, "its header cannot be read") from None
    study_uid, image_uid = header.study_uid or "", header.image_uid or ""
    if lacks_series or not (is_uid(study_uid) and is_uid(image_uid)):
        raise RefusedObjectError(UNREADABLE, "its study, series or instance UID is missing or invalid")
    if stated_class != announced_class:
        raise RefusedObjectError(WRONG_CLASS, "its SOP class is not the one announced")
    side_and_view = f"{header.laterality} {header.view}"
    return Arrival(study_id(image_uid, header), study_uid, image_uid, header.raw, header.source_uid, side_and_view)


def _is_mammogram(attributes: Dataset) -> bool:
    try:
        check_supported(attributes, spacing_given=True)
    except (NotAnImageError, UnsupportedImageError):
        return False
    return True
