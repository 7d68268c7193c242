"""Pixels as a valid Digital Mammography X-Ray Image (PS3.3 A.27)."""

from io import BytesIO
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import DSfloat

from calcspot.reading.dicom_view import VIEW_CODES
from calcspot.simulation.phantom import ORIENTATIONS

_VIEW_MEANINGS = {"CC": "cranio-caudal", "MLO": "medio-lateral oblique"}


def mammography_dataset(
    pixels: np.ndarray, spacing_mm: float, laterality: str, view: str, *, patient_id: str, study_uid: str, uid_seed: str
) -> Dataset:
    """An image for presentation, hung as radiologists expect. Equal `uid_seed`s give equal series and image UIDs."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    bits = 8 if pixels.itemsize == 1 else max(12, int(pixels.max()).bit_length())
    dataset.set_pixel_data(pixels, "MONOCHROME2", bits, generate_instance_uid=False)
    view_code = code_item(VIEW_CODES[view][0], _VIEW_MEANINGS[view])
    view_code.ViewModifierCodeSequence = []
    attributes: dict[Any, Any] = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": uid.DigitalMammographyXRayImageStorageForPresentation,
        "SOPInstanceUID": uid.generate_uid(entropy_srcs=[uid_seed, "image"]),
        "SeriesInstanceUID": uid.generate_uid(entropy_srcs=[uid_seed, "series"]),
        "StudyInstanceUID": study_uid,
        "PatientName": "Phantom^Breast",
        "PatientID": patient_id,
        "PatientBirthDate": "",
        "PatientSex": "F",
        "StudyDate": "20000101",
        "StudyTime": "120000",
        "StudyID": "1",
        "AccessionNumber": "",
        "ReferringPhysicianName": "",
        "Modality": "MG",
        "Manufacturer": "calcspot phantom",
        "SeriesNumber": 1 + list(ORIENTATIONS).index((laterality, view)),
        "InstanceNumber": 1,
        "ImageType": ["ORIGINAL", "PRIMARY", ""],
        "PresentationIntentType": "FOR PRESENTATION",
        "BodyPartExamined": "BREAST",
        "OrganExposed": "BREAST",
        "AnatomicRegionSequence": [code_item("76752008", "Breast")],
        "ImageLaterality": laterality,
        "ViewPosition": view,
        "ViewCodeSequence": [view_code],
        "PatientOrientation": list(ORIENTATIONS[laterality, view]),
        "PositionerType": "MAMMOGRAPHIC",
        "DetectorType": "DIRECT",
        "AcquisitionContextSequence": [],
        "ImagerPixelSpacing": [DSfloat(spacing_mm, auto_format=True)] * 2,
        "PixelIntensityRelationship": "LOG",
        "PixelIntensityRelationshipSign": -1,
        "RescaleIntercept": 0,
        "RescaleSlope": 1,
        "RescaleType": "US",
        "WindowCenter": 2 ** (bits - 1),
        "WindowWidth": 2**bits,
        "PresentationLUTShape": "IDENTITY",
        "LossyImageCompression": "00",
        "BurnedInAnnotation": "NO",
        "BreastImplantPresent": "NO",
    }
    dataset.update(attributes)
    return dataset


def code_item(value: str, meaning: str, scheme: str = "SCT") -> Dataset:
    """One item of a code sequence."""
    item = Dataset()
    item.CodeValue, item.CodingSchemeDesignator, item.CodeMeaning = value, scheme, meaning
    return item


def encoded(dataset: Dataset) -> bytes:
    """The dataset as the content of a DICOM file."""
    buffer = BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
