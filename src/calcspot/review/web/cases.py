"""A case as the page needs it: its images, how they hang, and the woman's earlier exam."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from calcspot.reports.hanging import pairs
from calcspot.reports.wording import view_label
from calcspot.review.annotations.access import Access
from calcspot.review.catalogue.cases import Case, ListedImage
from calcspot.review.workstation import Workstation
from calcspot.studies.study import Study
from calcspot.studies.view import is_same_view


def visible_study(workstation: Workstation, access: Access, case: Case) -> Study:
    """The case's study, with its results unless they are withheld. Those that are not known yet are asked for."""
    study = workstation.studies.known(case)
    waiting = [image for image, result in zip(case.images, study.results, strict=False) if result.status == "pending"]
    workstation.analysis.queue(waiting, ahead=True)
    return workstation.studies.unanalysed(case) if access.withholds(case.id) else study


def describe_case(workstation: Workstation, access: Access, case: Case) -> dict[str, Any]:
    """`pairs` holds positions in `images`. The views that count hang first, then copies and images set aside."""
    study = visible_study(workstation, access, case)
    images = case.images[: len(study.results)]
    hung = hanging_order(images, study)
    labels = view_labels([image for pair in hung for image in pair])
    earlier = workstation.catalogue.earlier_exam(case)
    return {
        "id": case.id,
        "title": case.title,
        "date": case.header.study_date,
        **lock_state(access, case),
        "images": [_describe_image(image, labels[image], study) for image in images],
        "pairs": [[images.index(image) for image in pair] for pair in hung],
        "pair_labels": _numbered(pair[0].header.view or "Views" for pair in hung),
        "earlier": earlier and _describe_earlier(workstation, access, case, earlier),
    }


def lock_state(access: Access, case: Case) -> dict[str, Any]:
    """`locked` counts the images that the reader has locked."""
    return {"withheld": access.withholds(case.id), "locked": sum(map(access.has_locked_image, case.images))}


def counted_images(images: Iterable[ListedImage], study: Study) -> list[ListedImage]:
    """Each exposure of an ordinary mammogram, once."""
    names = {view.image for view in study.views}
    return [image for image in images if image.source.name in names]


def hanging_order(images: Sequence[ListedImage], study: Study) -> list[list[ListedImage]]:
    counted = counted_images(images, study)
    groups = counted, [image for image in images if image not in counted]
    return [[group[position] for position in pair] for group in groups for pair in pairs([one.header for one in group])]


def view_labels(images: Sequence[ListedImage]) -> dict[ListedImage, str]:
    labels = (view_label(one.header) + " synthetic" * (one.header.image_kind == "synthetic") for one in images)
    return dict(zip(images, _numbered(label.strip() for label in labels), strict=True))


def _describe_image(image: ListedImage, label: str, study: Study) -> dict[str, Any]:
    not_counted = None
    if image.source.name in study.duplicates:
        is_synthetic = image.header.image_kind == "synthetic"
        not_counted = (
            f"Not counted: {'another image shows this view' if is_synthetic else 'the same exposure as another image'}"
        )
    elif not counted_images([image], study):
        not_counted = "Set aside: no ordinary mammogram"
    return {
        "id": image.id,
        "name": image.name,
        "label": label,
        "side": image.header.laterality,
        "view": image.header.view,
        "refusal": image.refusal,
        "not_counted": not_counted,
    }


def twins(workstation: Workstation, case: Case, earlier: Case) -> dict[ListedImage, ListedImage | None]:
    """Each counted image of the earlier exam, in hanging order, with the same view of this one. Only headers tell."""
    present, before = (_hung_by_headers(workstation, exam) for exam in (case, earlier))
    found = {}
    for image in before:
        found[image] = twin = next((one for one in present if is_same_view(one.header, image.header)), None)
        present = [one for one in present if one is not twin]
    return found


def _hung_by_headers(workstation: Workstation, case: Case) -> list[ListedImage]:
    study = workstation.studies.unanalysed(case)
    return [image for pair in hanging_order(counted_images(case.images, study), study) for image in pair]


def _describe_earlier(workstation: Workstation, access: Access, case: Case, earlier: Case) -> dict[str, Any]:
    study, twin_of = workstation.studies.unanalysed(earlier), twins(workstation, case, earlier)
    return {
        "date": earlier.header.study_date,
        "withheld": access.withholds(earlier.id),
        "images": [
            _describe_image(image, label, study) | {"twin": (twin := twin_of[image]) and twin.id}
            for image, label in view_labels(list(twin_of)).items()
        ],
    }


def _numbered(labels: Iterable[str]) -> list[str]:
    """A view that was taken again becomes "L CC 2"."""
    seen: Counter[str] = Counter()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(f"{label} {seen[label]}" if label and seen[label] > 1 else label)
    return numbered
