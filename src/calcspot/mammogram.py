"""One mammogram in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, get_args

import numpy as np
import xxhash
from numpy.typing import ArrayLike

from calcspot.errors import InputError, RefusalCode

MAX_PIXELS = 100_000_000
MIN_SIDE_PIXELS = 32
MIN_SPACING_MM, MAX_SPACING_MM = 0.02, 0.5
_MAX_GREY = 1e33  # so that sums of many pixels fit the 32-bit floats that the filters use

ImageKind = Literal["digital", "synthetic", "film"]
"""`synthetic` is 2-D made from tomosynthesis. The header or the user tells the kind; the pixel size never does."""
IMAGE_KINDS: tuple[ImageKind, ...] = get_args(ImageKind)

NEGATIVE = "the image was taken for a negative, and inverted"
MAYBE_NEGATIVE = "the image may be a negative, in which nothing would be found: check that dense tissue is bright"
SYNTHETIC = "synthetic 2-D image: no real lesion on such images has been measured"
NO_PLACE = "no place is given, as "
"""How a warning starts that withholds the place of an image's marks. It does not doubt the marks themselves."""


@dataclass(frozen=True)
class Header:
    """What a file says about its image. Unknown values are None. It never holds a person's name.

    Attributes:
        study_date: As YYYY-MM-DD.
        laterality: L, R, or B for both.
        view: CC, MLO and so on.
        orientation: The patient's directions of increasing column, then of increasing row, such as ("A", "R").
        raw: Whether it is a DICOM image for processing.
        source_uid: The raw image that this one was made from.
        spacing_source: Where the spacing came from, in words.
        age_years: On the day of the study.
        thickness_mm: Of the compressed breast.
        patient_check: Four hexadecimal digits that tell two patients under one study UID and id apart.
        image_kind: digital, synthetic or film.
        view_modifiers: Such as "rolled" or "magnification". A standard view has none.
        view_conflicts: Where the file's attributes disagree on the side or the view, as clauses.
        angle_degrees: Of the X-ray beam from the vertical, to either side.
        identity_check: Check digits for the name, birth date and issuer, that tell two women with one id apart.
        revised: When the file says that it was last changed, as YYYYMMDDHHMMSS.
        exam: What its exam's images share, where each has a study UID of its own, as in CBIS-DDSM.
    """

    patient_id: str | None = None
    accession_number: str | None = None
    study_uid: str | None = None
    image_uid: str | None = None
    study_date: str | None = None
    laterality: str | None = None
    view: str | None = None
    vendor: str | None = None
    orientation: tuple[str, str] | None = None
    raw: bool = False
    source_uid: str | None = None
    spacing_source: str | None = None
    age_years: int | None = None
    thickness_mm: float | None = None
    kvp: float | None = None
    scanner_model: str | None = None
    patient_check: str | None = None
    image_kind: ImageKind | None = None
    view_modifiers: tuple[str, ...] = ()
    view_conflicts: tuple[str, ...] = ()
    angle_degrees: float | None = None
    identity_check: str | None = None
    revised: str | None = None
    exam: str | None = None

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """A header whose fields have been through JSON, which makes lists of tuples."""
        restored: dict[str, Any] = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
        return cls(**{**fields, **restored})


class Mammogram:
    """Grey values in stored order, with dense tissue bright, and their spacing.

    Pixels from any source get the same rules here: a negative is inverted with a warning, a white margin becomes
    padding, and a mask is refused.

    Args:
        pixels: Shape (rows, columns), of any real type. Their scale does not matter. The array is never changed.
        spacing_mm: The size of a pixel in the breast, in mm: one number, or (x, y).
        padding: Shape (rows, columns). True where a pixel is no part of the image.
        header: What the file said about the image.
        image_kind: "digital", "synthetic" or "film", if the header does not say.
        is_crop: It is cut from a larger image, so its size is not checked against a whole breast's.
        warnings: Reasons to trust its findings less.
        tissue_bright: Take the pixels as they are, without those rules: for a region or a copy of another `Mammogram`.

    Attributes:
        inverted: Whether the pixels were given as a negative, and are now the other way round.

    Raises:
        InputError: The pixels or the spacing cannot be used.

    Example:
        >>> import calcspot
        >>> image = calcspot.read("demo/images/phantom-1/L-CC.dcm")
        >>> calcspot.Mammogram(4095 - image.pixels, spacing_mm=0.1).inverted
        True
    """

    def __init__(
        self,
        pixels: ArrayLike,
        spacing_mm: float | tuple[float, float],
        *,
        padding: np.ndarray | None = None,
        header: Header | None = None,
        image_kind: ImageKind | None = None,
        is_crop: bool = False,
        warnings: tuple[str, ...] = (),
        tissue_bright: bool = False,
    ) -> None:
        self.pixels = _checked_pixels(pixels)
        self.spacing_mm = checked_spacing(spacing_mm)
        self.padding = _checked_padding(padding, self.pixels.shape)
        header, image_kind = header or Header(), checked_image_kind(image_kind)
        self.header = replace(header, image_kind=header.image_kind or image_kind)
        self.is_crop = is_crop
        self._warnings = tuple(warning for warning in warnings if warning != SYNTHETIC)
        self.inverted = False
        self.voi_attributes: Any = None  # a DICOM file's windows and tables, for `reading.read_vois` to parse
        if not tissue_bright:
            self._apply_pixel_rules()

    def _apply_pixel_rules(self) -> None:
        from calcspot.pixels.content import check_content
        from calcspot.pixels.polarity import make_tissue_bright  # loads OpenCV, which reading a result does not need

        self._warnings = (*self._warnings, *check_content(self.pixels))
        polarity = make_tissue_bright(self.pixels, max(self.spacing_mm), self.padding)
        self.pixels, self.inverted = polarity.pixels, polarity.inverted
        self._warnings = (*self._warnings, *(NEGATIVE,) * polarity.inverted, *(MAYBE_NEGATIVE,) * polarity.doubtful)
        if polarity.surround is not None:
            self.padding = polarity.surround if self.padding is None else self.padding | polarity.surround

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons to trust its findings less. They follow its header, which a dataset or an option may complete."""
        return (SYNTHETIC,) * (self.header.image_kind == "synthetic") + self._warnings

    @property
    def width(self) -> int:
        return self.pixels.shape[1]

    @property
    def height(self) -> int:
        return self.pixels.shape[0]

    def __repr__(self) -> str:
        return f"Mammogram({self.width} x {self.height}, spacing_mm={self.spacing_mm})"


def content_hash(image: Mammogram) -> str:
    """32 hexadecimal digits that depend on the pixels alone: not on the header, the file's name or lossless coding."""
    pixels = np.ascontiguousarray(image.pixels)
    digest = xxhash.xxh3_128(f"{pixels.shape} {pixels.dtype.str}".encode())
    digest.update(pixels.data)
    return digest.hexdigest()


def check_size(width: int, height: int) -> None:
    """Refuse an image that is too large or too small. Readers call this before they decode."""
    if width * height > MAX_PIXELS:
        raise InputError(
            f"the image has {width} x {height} pixels, over the limit of {MAX_PIXELS // 10**6} megapixels; "
            "crop or reduce it",
            RefusalCode.TOO_LARGE,
        )
    if min(width, height) < MIN_SIDE_PIXELS:
        raise InputError(
            f"the image is too small: {width} x {height} pixels, and each side needs {MIN_SIDE_PIXELS}; "
            "use the full-size image",
            RefusalCode.TOO_SMALL,
        )


def checked_spacing(spacing_mm: ArrayLike) -> tuple[float, float]:
    """One plausible spacing, or a pair of them, as (x, y)."""
    try:
        x_mm, y_mm = map(float, np.broadcast_to(spacing_mm, 2))
    except (TypeError, ValueError):
        raise InputError(
            f"the spacing is {spacing_mm!r}; give a pixel's size in mm, as one number or (x, y)",
            RefusalCode.IMPLAUSIBLE_SPACING,
        ) from None
    if not all(MIN_SPACING_MM <= value <= MAX_SPACING_MM for value in (x_mm, y_mm)):
        raise InputError(
            f"a spacing of {x_mm:g} x {y_mm:g} mm is outside {MIN_SPACING_MM} to {MAX_SPACING_MM} mm; "
            "give a pixel's size in millimetres, such as 0.07",
            RefusalCode.IMPLAUSIBLE_SPACING,
        )
    return x_mm, y_mm


def checked_image_kind(image_kind: object) -> ImageKind | None:
    """One of `IMAGE_KINDS`, in any case. None or an empty text is an unknown kind."""
    given = str(image_kind or "").strip().lower()
    known = next((kind for kind in IMAGE_KINDS if kind == given), None)
    if given and not known:
        raise InputError(f"the kind of image is {image_kind!r}; give digital, synthetic or film")
    return known


def check_spacing_options(*spacings_mm: float | None) -> None:
    """Refuse an implausible spacing before any file is read with it. None is an option that was not given."""
    for spacing_mm in spacings_mm:
        if spacing_mm is not None:
            checked_spacing(spacing_mm)


def _checked_padding(padding: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray | None:
    if padding is None:
        return None
    if np.shape(padding) != shape:
        message = f"the padding has shape {np.shape(padding)} and the pixels {shape}; give one truth value a pixel"
        raise InputError(message, RefusalCode.INVALID_PIXELS)
    return np.asarray(padding, bool)


def _checked_pixels(values: ArrayLike) -> np.ndarray:
    try:
        pixels = np.asarray(values)
    except ValueError:
        raise InputError(
            "the rows of pixels differ in length; give a 2-D array of numbers", RefusalCode.INVALID_PIXELS
        ) from None
    if pixels.ndim != 2 or pixels.dtype.kind not in "iuf":
        raise InputError(
            f"the pixels have shape {pixels.shape} and type {pixels.dtype}; give a 2-D array of numbers",
            RefusalCode.INVALID_PIXELS,
        )
    check_size(pixels.shape[1], pixels.shape[0])
    low, high = pixels.min(), pixels.max()
    if not -_MAX_GREY < float(low) <= float(high) < _MAX_GREY:
        raise InputError(
            "the pixels hold NaN or infinity, or values near it; replace those values", RefusalCode.INVALID_PIXELS
        )
    if low == high:
        raise InputError(f"the image is flat: every pixel is {low}; export it again", RefusalCode.FLAT)
    return pixels
