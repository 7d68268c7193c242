"""The diagnoses of a dataset's findings, from a model or from a table that `diagnose` wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from calcspot.datasets import LabelledImage
from calcspot.datasets.answers import read_answers
from calcspot.errors import InputError
from calcspot.evaluation.crop_figures import is_malignant
from calcspot.evaluation.diagnosis_figures import DiagnosedFinding
from calcspot.evaluation.intervals import MISSED
from calcspot.methods.diagnosis.labelled import ScoredRegion, with_views_combined
from calcspot.storage.model_file import Model
from calcspot.workflows.check_images import CheckedImage
from calcspot.workflows.diagnose import diagnosis_of


def has_two_steps(model: Model) -> bool:
    """Whether, as in the wavelet paper, telling normal regions from abnormal ones is measured apart from detection."""
    return model.description.method == "wavelet"


def images_to_diagnose(images: Sequence[LabelledImage], model: Model) -> list[LabelledImage]:
    """The images with a region on which this model's diagnosis is measured."""
    if has_two_steps(model):
        return [image for image in images if image.crop or image.clusters or image.marking == "normal"]
    proven = [image for image in images if _has_proven_finding(image)]
    lesions = {image.lesion_key for image in proven} - {None}
    return [image for image in images if _has_proven_finding(image) or (image.crop and image.lesion_key in lesions)]


def model_diagnoses(
    images: Sequence[LabelledImage],
    scored: Sequence[ScoredRegion],
    model: Model,
    inspected: Mapping[str, CheckedImage],
) -> list[DiagnosedFinding]:
    """The model's answers, as `diagnose` gives them. A crop of `images` that it could not score has none."""
    findings, crops = [], {}
    for region in with_views_combined(scored):
        said = diagnosis_of(model, region.scores, region.image.image_kind, region.views, doubted=region.doubted)
        if region.truth not in ("benign", "malignant") or said.pathology_score is None:
            continue
        answers = said.finding.answer, said.pathology.answer if said.pathology else None
        finding = DiagnosedFinding.answered(region.image, region.truth == "malignant", said.pathology_score, *answers)
        if region.image.crop:
            crops[region.image.name] = finding
        else:
            findings.append(finding)
    return findings + _each_crop(images, crops, inspected) if findings or crops else []


def table_diagnoses(
    images: Sequence[LabelledImage], table: Path, inspected: Mapping[str, CheckedImage]
) -> list[DiagnosedFinding]:
    """The table's answers for the crops among `images`."""
    rows, crops = read_answers(table), {}
    for crop in filter(is_proven_crop, images):
        if row := rows.get(crop.name):
            score = MISSED if row.pathology_score is None else row.pathology_score
            crops[crop.name] = DiagnosedFinding.answered(crop, is_malignant(crop), score, row.finding, row.pathology)
    if not crops:
        raise InputError(
            f"{table}: no row is a crop of this dataset with a pathology; "
            "give the table that `calcspot diagnose` made of its images.csv"
        )
    return _each_crop(images, crops, inspected)


def is_proven_crop(image: LabelledImage) -> bool:
    return image.crop and _has_proven_finding(image)


def stated_pixels(crop: LabelledImage) -> int | None:
    """Its width times its height, where its row gives them."""
    width, height = (crop.columns.get(column, "") for column in ("width", "height"))
    return int(width) * int(height) if width.isdecimal() and height.isdecimal() else None


def _has_proven_finding(image: LabelledImage) -> bool:
    pathology = image.pathology or any(cluster.pathology for cluster in image.clusters)
    return bool(pathology and image.marking != "normal" and (image.crop or image.clusters))


def _each_crop(
    images: Sequence[LabelledImage], answered: Mapping[str, DiagnosedFinding], inspected: Mapping[str, CheckedImage]
) -> list[DiagnosedFinding]:
    return [
        replace(
            answered.get(crop.name) or DiagnosedFinding(crop, is_malignant(crop)),
            crop_pixels=inspected[crop.name].pixels if crop.name in inspected else stated_pixels(crop),
        )
        for crop in filter(is_proven_crop, images)
    ]
