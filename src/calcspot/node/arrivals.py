"""Reading a received object's header: whose it is, and whether it can be kept."""

from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.uid import KeyObjectSelectionDocumentStorage

from calcspot.node.records import Arrival, RejectionNote
from calcspot.pacs.connection import is_uid
from calcspot.pacs.search import is_mammogram
from calcspot.reading.dicom_header import header_of
from calcspot.reading.dicom_values import sop_class, text, values
from calcspot.reading.refusals import is_own_report
from calcspot.studies.study import study_id

# The statuses of C-STORE (PS3.4 table B.2-1).
STORED, OUT_OF_RESOURCES, WRONG_CLASS, UNREADABLE = 0x0000, 0xA700, 0xA900, 0xC000
# Rejected for quality, for patient safety, or for a wrong worklist entry (PS3.16 CID 7010). An image whose retention
# has expired (113039) was not wrong, so its report stands.
_REJECTION_TITLES = {"113001", "113037", "113038"}


class RefusedObjectError(Exception):
    """An object that the sender must keep. The message quotes nothing from it, and fits an Error Comment."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def read_arrival(path: Path) -> Arrival | RejectionNote | None:
    """What a received file says of itself; None for one of calcspot's own reports. Its pixels are not touched."""
    try:
        attributes = dcmread(path, stop_before_pixels=True, defer_size="1 MB")
        header, has_series = header_of(attributes), bool(text(attributes, "SeriesInstanceUID"))
        stated_class, announced_class = sop_class(attributes), attributes.file_meta.MediaStorageSOPClassUID
        if is_own_report(attributes):
            return None
        if rejected := _rejected_images(attributes):
            return RejectionNote(study_id("", header), rejected)
        lacks_series = not has_series and is_mammogram(attributes)
    except Exception:  # damage raises every kind, and the message may quote a name
        raise RefusedObjectError(UNREADABLE, "its header cannot be read") from None
    study_uid, image_uid = header.study_uid or "", header.image_uid or ""
    if lacks_series or not (is_uid(study_uid) and is_uid(image_uid)):
        raise RefusedObjectError(UNREADABLE, "its study, series or instance UID is missing or invalid")
    if stated_class != announced_class:
        raise RefusedObjectError(WRONG_CLASS, "its SOP class is not the one announced")
    side_and_view = f"{header.laterality} {header.view}"
    return Arrival(study_id(image_uid, header), study_uid, image_uid, header.raw, header.source_uid, side_and_view)


def _rejected_images(attributes: Dataset) -> list[tuple[str, str]]:
    """The study's and the image's UID of each object that a rejection note (IHE's IOCM) names."""
    titles = {text(code, "CodeValue") for code in values(attributes, "ConceptNameCodeSequence")}
    if sop_class(attributes) != KeyObjectSelectionDocumentStorage or not titles & _REJECTION_TITLES:
        return []
    listed = [
        (text(study, "StudyInstanceUID"), image)
        for study in values(attributes, "CurrentRequestedProcedureEvidenceSequence")
        for series in values(study, "ReferencedSeriesSequence")
        for image in values(series, "ReferencedSOPSequence")
    ] or [
        (text(attributes, "StudyInstanceUID"), image)
        for content in values(attributes, "ContentSequence")
        for image in values(content, "ReferencedSOPSequence")
    ]
    return [(study_uid, text(image, "ReferencedSOPInstanceUID")) for study_uid, image in listed]
