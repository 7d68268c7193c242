"""Which lesions' malignancy scores may be shown, on a page and in the workstation."""

from calcspot.methods.claims import claims_for
from calcspot.storage.model_file import Model
from calcspot.studies.study import Study


def malignancy_meanings(study: Study, model: Model) -> dict[int, str]:
    """By a lesion's number, what its malignancy score means. A score is shown only where that has been measured."""
    meaning_in = {
        view.image: claims_for(model.description, view.header.image_kind).malignancy_meaning
        for view in study.analysed
        if view.model and view.model.sha256 == model.sha256
    }
    meanings = {}
    for lesion in study.lesions:
        first, *others = (meaning_in.get(sighting.image) for sighting in lesion.sightings)
        if lesion.malignancy is not None and first and all(others):
            meanings[lesion.number] = first
    return meanings
