"""A DICOM file to a mammogram: decode, find the padding, rescale, then make dense tissue bright."""

import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import get_frame
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder
from pydicom.tag import Tag

from calcspot.errors import InputError, RefusalCode, UnsupportedImageError
from calcspot.mammogram import ImageKind, Mammogram, check_size
from calcspot.pixels.polarity import attenuation
from calcspot.reading import codecs
from calcspot.reading.colour import to_grey
from calcspot.reading.dicom_header import header_of, is_raw, stated_spacing
from calcspot.reading.dicom_values import number, numbers, text, values
from calcspot.reading.files import check_file_size, damaged, open_binary, size_of
from calcspot.reading.refusals import cautions, check_is_image, check_supported
from calcspot.reading.spacing import SpacingMm, choose_spacing

_ALWAYS_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_UNDEFINED_LENGTH = 0xFFFFFFFF
_VOI_KEYWORDS = (
    *("SpecificCharacterSet", "PhotometricInterpretation", "PixelRepresentation", "BitsStored"),
    *("WindowCenter", "WindowWidth", "WindowCenterWidthExplanation", "VOILUTFunction", "VOILUTSequence"),
)
_WRONG_SIZE = "its pixels are not of the size that its header states"


def read_attributes(path: Path) -> Dataset:
    """Everything that comes before the pixels of an image file."""
    with open_binary(path) as file:
        return attributes_of(file)


def attributes_of(content: BinaryIO | Dataset) -> Dataset:
    """Everything that comes before the pixels. A file is left at the start of its pixels."""
    if isinstance(content, Dataset):
        dataset = content
    else:
        _check_inflated_size(content)
        content.seek(0)
        dataset = dcmread(content, stop_before_pixels=True, force=True)
        _drop_cut_element(dataset)
    check_is_image(dataset)
    return dataset


def supported_attributes(content: BinaryIO | Dataset, *, spacing_given: bool) -> Dataset:
    """The attributes of an ordinary mammogram. A header that is cut short is damaged, whatever is left of it says."""
    dataset = attributes_of(content)
    if "Rows" not in dataset or "Columns" not in dataset:
        raise damaged("its header ends before the image's size")
    check_supported(dataset, spacing_given=spacing_given)
    return dataset


def read_dicom(
    content: BinaryIO | Dataset,
    spacing_mm: SpacingMm | None,
    force_spacing_mm: SpacingMm | None,
    image_kind: ImageKind | None,
) -> Mammogram:
    """Read an image. Its kind and size are checked before its pixels are loaded."""
    dataset = supported_attributes(content, spacing_given=spacing_mm is not None or force_spacing_mm is not None)
    check_size(dataset.Columns, dataset.Rows)
    if not isinstance(content, Dataset):
        _load_pixel_data(content, dataset)
    stored = _grey(_decode(dataset))
    spacing = choose_spacing(stated_spacing(dataset), spacing_mm, force_spacing_mm)
    lossy = (codecs.LOSSY,) if _transfer_syntax(dataset) in _ALWAYS_LOSSY else ()
    header = replace(header_of(dataset), spacing_source=spacing.source)
    image = Mammogram(
        _tissue_bright(stored, dataset),
        spacing.mm,
        padding=_padding(stored, dataset),
        header=header,
        image_kind=image_kind,
        warnings=tuple(dict.fromkeys(cautions(dataset, header) + lossy)),
    )
    image.voi_attributes = _subset(dataset, _VOI_KEYWORDS)
    return image


def inversion_pivot(dataset: Dataset) -> int | None:
    """For an image stored with tissue dark, the number from which each rescaled value is taken."""
    if text(dataset, "PhotometricInterpretation") != "MONOCHROME1":
        return None
    return -1 if dataset.get("PixelRepresentation") else 2 ** int(number(dataset, "BitsStored", 16)) - 1


def _check_inflated_size(file: BinaryIO) -> None:
    """pydicom inflates a deflated file whole, even to read its header, and a small file can hold gigabytes."""
    read_preamble(file, force=True)
    file_meta = read_dataset(file, False, True, stop_when=lambda tag, _vr, _length: tag.group != 2)
    if file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not inflater.eof and (chunk := file.read(2**14)):
            size += len(inflater.decompress(chunk))
            check_file_size(size)


def _subset(dataset: Dataset, keywords: tuple[str, ...]) -> Dataset:
    """Those of the elements that are there, still unparsed."""
    subset = Dataset({tag: dataset.get_item(tag) for tag in map(Tag, keywords) if tag in dataset})
    implicit, little_endian = dataset.original_encoding
    subset.set_original_encoding(implicit, little_endian, dataset.original_character_set)
    return subset


def _drop_cut_element(dataset: Dataset) -> None:
    """pydicom keeps what there is of the value in which a file ends. Half an id may be another patient's."""
    for part in (dataset, dataset.file_meta):
        last = part.get_item(max(part.keys(), key=int), keep_deferred=True) if part else None
        if isinstance(last, RawDataElement) and len(last.value or b"") < last.length < _UNDEFINED_LENGTH:
            del part[last.tag]


def _load_pixel_data(file: BinaryIO, dataset: Dataset) -> None:
    """Go on from where the header ended, which saves parsing it twice."""
    check_file_size(size_of(file))
    if _transfer_syntax(dataset) == uid.DeflatedExplicitVRLittleEndian:
        file.seek(0)
        rest: Dataset = dcmread(file, force=True)
    else:
        implicit, little_endian = dataset.original_encoding
        rest = read_dataset(file, bool(implicit), bool(little_endian), at_top_level=False)
    if "PixelData" in rest:
        dataset["PixelData"] = rest.get_item("PixelData")


def _transfer_syntax(dataset: Dataset) -> uid.UID:
    """An old file, or a dataset made in memory, states none, and is not compressed."""
    stated = text(getattr(dataset, "file_meta", Dataset()), "TransferSyntaxUID")
    return uid.UID(stated) if stated else uid.ExplicitVRLittleEndian


def _decode(dataset: Dataset) -> np.ndarray:
    if not dataset.get("PixelData"):  # pydicom gives an empty dataset for a file cut inside compressed pixels
        raise damaged("its pixel data are missing or cut short")
    syntax = _transfer_syntax(dataset)
    if syntax in uid.UncompressedTransferSyntaxes:
        pixels, _ = get_decoder(syntax).as_array(dataset, index=0, correct_unused_bits=False)  # type: ignore[arg-type]
        if len(dataset.PixelData) - pixels.nbytes >= pixels[:, 0].nbytes:  # a wrong width would shear the image
            raise damaged(_WRONG_SIZE)
    else:
        pixels = _decompress(dataset, syntax)
    pixels = _without_unused_bits(pixels.astype(pixels.dtype.newbyteorder("="), copy=False), dataset.BitsStored)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(pixels, dataset)
    return pixels


def _decompress(dataset: Dataset, syntax: uid.UID) -> np.ndarray:
    stream = get_frame(dataset.PixelData, 0, number_of_frames=1)
    if syntax in uid.JPEGTransferSyntaxes or syntax in uid.JPEGLSTransferSyntaxes:
        pixels = codecs.decode_jpeg(stream)
    elif syntax in uid.JPEG2000TransferSyntaxes:
        pixels = codecs.decode_jpeg_2000(stream)
    elif syntax == uid.RLELossless:
        pixels = codecs.decode_rle(
            stream, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel, dataset.BitsAllocated
        )
    else:
        raise InputError(
            f"its compression ({syntax.name}) is not read; export it uncompressed or as lossless JPEG",
            RefusalCode.UNSUPPORTED_FORMAT,
        )
    if pixels.shape[:2] != (dataset.Rows, dataset.Columns):
        raise damaged(_WRONG_SIZE)
    return pixels.view(f"{'i' if dataset.PixelRepresentation else 'u'}{pixels.itemsize}")


def _without_unused_bits(pixels: np.ndarray, bits_stored: int) -> np.ndarray:
    """Shifting up and back clears old overlays from the unused bits, and extends the sign."""
    if (unused_bits := 8 * pixels.itemsize - bits_stored) <= 0:
        return pixels
    if pixels.dtype.kind == "u" and int(pixels.max()).bit_length() <= bits_stored:
        return pixels
    cleared = pixels << unused_bits
    cleared >>= unused_bits
    # Clearing an overlay makes an image smoother. Clearing bits of the image itself wraps its values round.
    if not np.array_equal(cleared[::16], pixels[::16]) and _roughness(cleared) > _roughness(pixels):
        raise InputError(
            f"its values need more than the {bits_stored} bits that its header states; "
            "correct Bits Stored and High Bit",
            RefusalCode.DAMAGED,
        )
    return cleared


def _roughness(pixels: np.ndarray) -> float:
    return np.abs(np.diff(pixels[::16].astype(np.int64), axis=1)).sum()


def _grey(pixels: np.ndarray) -> np.ndarray:
    with suppress(InputError):
        grey, annotated = to_grey(pixels)
        if not annotated:
            return grey
    raise UnsupportedImageError(
        "this is a screen capture in colour or with coloured marks; give the mammogram itself",
        RefusalCode.SCREEN_CAPTURE,
    )


def _padding(stored: np.ndarray, dataset: Dataset) -> np.ndarray | None:
    first = numbers(dataset, "PixelPaddingValue")
    if not first:
        return None
    # Writers confuse US and SS here; the cast gives the number that the pixels' own type means.
    limits = np.array(first + numbers(dataset, "PixelPaddingRangeLimit"), np.int64)
    limits = limits.astype(stored.dtype) if stored.itemsize == 2 else limits
    padding = (stored >= limits.min()) & (stored <= limits.max())
    if padding.all():
        raise InputError("the image is flat: every pixel is padding; export it again", RefusalCode.FLAT)
    return padding if padding.any() else None


def _tissue_bright(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    pixels, pivot = stored, inversion_pivot(dataset)
    slope, intercept = number(dataset, "RescaleSlope") or 1, number(dataset, "RescaleIntercept")
    if values(dataset, "ModalityLUTSequence"):
        pixels = apply_modality_lut(stored, dataset).astype(np.float32)
    elif (slope, intercept) != (1, 0):
        pixels = stored.astype(np.float32) * slope + intercept
    if not is_raw(dataset):
        return pixels if pivot is None else pivot - pixels

    rises_with_intensity = number(dataset, "PixelIntensityRelationshipSign", -1 if pivot is None else 1) > 0
    pixels = pixels.astype(np.float32)
    if text(dataset, "PixelIntensityRelationship") == "LOG":
        return -pixels if rises_with_intensity else pixels
    return attenuation(pixels if rises_with_intensity else 2**dataset.BitsStored - 1 - pixels)
