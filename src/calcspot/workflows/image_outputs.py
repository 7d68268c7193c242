"""A worker's part in an archive: one image's result, picture and mask. It writes nothing, so it may die safely."""

import json
from collections.abc import Collection
from typing import NamedTuple

from calcspot.errors import NotAnImageError
from calcspot.mammogram import Mammogram
from calcspot.methods import detector_for
from calcspot.methods.claims import claims_for
from calcspot.reports.formats import INSET_SUFFIX, MASK_SUFFIX, SHEET_SUFFIX, picture_suffixes
from calcspot.results.folder import Output
from calcspot.results.settings import Settings
from calcspot.sources.inputs import Input
from calcspot.storage.model_file import Model
from calcspot.storage.results import Result, result_from_dict
from calcspot.workflows.detect import read_and_analyse

_INSET_FILE_PX = 900


class ImageTask(NamedTuple):
    """An image, and the content of its result file if that spares analysing it."""

    source: Input
    stored: bytes | None = None


def process_image(settings: Settings, formats: Collection[str], task: ImageTask) -> Output:
    source, image = task.source, None
    stamp = source.stamp()
    if task.stored is None:
        detector_for(settings.model)  # a model that cannot run is a wrong call, not a fault of each image
        try:
            result, image = read_and_analyse(source, settings)
        except NotAnImageError:
            return Output(stamp)
    else:
        result = settings.apply_threshold(result_from_dict(json.loads(task.stored)))
    try:
        return Output.of(stamp, result, _pictures(source, result, image, formats, settings.model))
    except Exception as error:  # one odd file must not end a batch
        return Output.of(stamp, result.as_failed(f"its picture cannot be drawn ({error!r}); use --format json"))


def _pictures(
    source: Input, result: Result, image: Mammogram | None, formats: Collection[str], model: Model
) -> dict[str, bytes]:
    """The content of each wanted file, by its suffix."""
    if result.findings is None or not picture_suffixes(formats, result.counts.clusters):
        return {}
    from calcspot.reading import read, read_vois
    from calcspot.reports.pictures.picture import Painter
    from calcspot.reports.pictures.png import encode_png
    from calcspot.reports.pictures.sheet import sheet

    pictures = {}
    if "mask" in formats:
        pictures[MASK_SUFFIX] = encode_png(result.findings.mask().astype("uint16", copy=False))
    with_insets = "insets" in formats and result.findings.clusters
    if image is None and ("png" in formats or with_insets):
        with source.on_disk() as path:
            image = read(path, force_spacing_mm=result.spacing_mm)
        image.is_crop = source.crop
    if image and "png" in formats:
        meaning = claims_for(model.description, result.header.image_kind).malignancy_meaning
        pictures[SHEET_SUFFIX] = encode_png(sheet(image, result, read_vois(source.name, image)[0], meaning))
    if image and with_insets:
        painter = Painter(image, result.findings)
        for number, cluster in enumerate(result.findings.clusters, 1):
            pictures[INSET_SUFFIX.format(number)] = encode_png(painter.insets(cluster, _INSET_FILE_PX)[0])
    return pictures
