"""Mammography DICOM datasets and files, made from pixels."""

from io import BytesIO

import imagecodecs
import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate

from calcspot.simulation.dicom_image import encoded, mammography_dataset

LOSSLESS_SYNTAXES = {
    "explicit": uid.ExplicitVRLittleEndian,
    "implicit": uid.ImplicitVRLittleEndian,
    "deflated": uid.DeflatedExplicitVRLittleEndian,
    "jpeg-lossless": uid.JPEGLosslessSV1,
    "jpeg-ls": uid.JPEGLSLossless,
    "jpeg-2000": uid.JPEG2000Lossless,
    "htj2k": uid.HTJ2KLossless,
    "rle": uid.RLELossless,
}
_ENCODERS = {
    uid.JPEGLosslessSV1: lambda pixels, bits: imagecodecs.jpeg8_encode(
        pixels, lossless=True, predictor=1, bitspersample=bits
    ),
    uid.JPEGExtended12Bit: lambda pixels, bits: imagecodecs.jpeg8_encode(pixels, 95, bitspersample=bits),
    uid.JPEGLSLossless: lambda pixels, _: imagecodecs.jpegls_encode(pixels),
    uid.JPEG2000Lossless: lambda pixels, bits: imagecodecs.jpeg2k_encode(
        pixels, codecformat="j2k", reversible=True, bitspersample=bits
    ),
    uid.HTJ2KLossless: lambda pixels, _: imagecodecs.htj2k_encode(pixels, reversible=True),
}


def plain_breast(height=160, width=120, seed=0):
    """A noisy half ellipse in 12 bits, chest wall at the left: enough where the anatomy does not matter."""
    y, x = np.ogrid[:height, :width]
    inside = 1 - (x / (0.8 * width)) ** 2 - ((y - height / 2) / (0.45 * height)) ** 2
    tissue = 1200 + 1200 * np.sqrt(inside.clip(0)) + np.random.default_rng(seed).normal(0, 15, inside.shape)
    return np.where(inside > 0, tissue, 0).astype(np.uint16)


def make_dataset(pixels=None, spacing_mm=0.1, laterality="L", view="CC", *, syntax=None, **attributes):
    """A valid image for presentation, with new UIDs. `attributes` are set by DICOM keyword; None removes one."""
    dataset = mammography_dataset(
        plain_breast() if pixels is None else pixels,
        spacing_mm,
        laterality,
        view,
        patient_id="P1",
        study_uid=uid.generate_uid(),
        uid_seed=uid.generate_uid(),
    )
    change(dataset, **attributes)
    return recode(dataset, syntax) if syntax else dataset


def make_raw_dataset(pixels=None, *arguments, **attributes):
    """The image for processing that would give these presentation pixels: linear in intensity, 14 bits."""
    pixels = plain_breast() if pixels is None else pixels
    raw = {
        "SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing,
        "PresentationIntentType": "FOR PROCESSING",
        "PhotometricInterpretation": "MONOCHROME1",
        "PresentationLUTShape": "INVERSE",
        "PixelIntensityRelationship": "LIN",
        "PixelIntensityRelationshipSign": 1,
        "WindowCenter": None,
        "WindowWidth": None,
    }
    intensity = np.rint(16383 * np.exp(-3.0 * pixels / pixels.max())).astype(np.uint16)
    return make_dataset(intensity, *arguments, **raw | attributes)


def made_from(raw):
    """The attributes by which a presentation image joins a raw image's study and names it as its source."""
    source = change(
        Dataset(),
        ReferencedSOPClassUID=raw.SOPClassUID,
        ReferencedSOPInstanceUID=raw.SOPInstanceUID,
        SpatialLocationsPreserved="YES",
    )
    return {"SourceImageSequence": [source], "StudyInstanceUID": raw.StudyInstanceUID}


def change(dataset, **attributes):
    """Set attributes by keyword, or remove those given as None."""
    for keyword, value in attributes.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    return dataset


def recode(dataset, syntax):
    """Put an uncompressed dataset into another transfer syntax."""
    if syntax == uid.RLELossless:
        dataset.compress(syntax, generate_instance_uid=False)
    elif syntax in _ENCODERS:
        dataset.PixelData = encapsulate([bytes(_ENCODERS[syntax](dataset.pixel_array, dataset.BitsStored))])
        dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = syntax
    return dcmread(BytesIO(encoded(dataset)))


def save(dataset, path):
    """Write a dataset, making its folder, and return the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(dataset))
    return path


def write_dicom(path, *arguments, **attributes):
    """`make_dataset`, saved at `path`."""
    return save(make_dataset(*arguments, **attributes), path)
