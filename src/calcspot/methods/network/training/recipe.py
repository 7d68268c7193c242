"""The whole of training: the calcification networks, then the cluster networks, then the thresholds."""

from collections.abc import Sequence

from calcspot.errors import InputError
from calcspot.mammogram import IMAGE_KINDS
from calcspot.methods.diagnosis.calibration import calibrate
from calcspot.methods.interface import Fitted, Training
from calcspot.methods.network.runtime import as_logit, as_score
from calcspot.methods.network.settings import (
    CALCIFICATION_NETS,
    CURRENT_INPUTS,
    ClusterInputs,
    NetworkOptions,
    NetworkSettings,
    inputs_of,
)
from calcspot.methods.network.training import calibration
from calcspot.methods.network.training.calcification_stages import CalcificationNetworks, train_calcification_networks
from calcspot.methods.network.training.cluster_stage import ClusterNetworks, ValidationImage, train_cluster_networks
from calcspot.methods.network.training.sampler import ExampleSampler
from calcspot.methods.network.training.trainer import Trainer
from calcspot.methods.settings import parse_options
from calcspot.storage.model_file import Model

_NOTES = (
    "Also trained on simulated calcifications, arteries and artefacts, and on model-labelled specks in cluster boxes.",
    "A cluster's score is a ranking, not a probability of cancer. Masses and distortion are not assessed.",
    "Validation figures are of cluster networks trained on half the patients. The calcification networks saw all.",
)


def train(training: Training) -> Fitted:
    options = parse_options(NetworkOptions, "network", training.options)
    _check(training, options)
    start = training.start
    adapted = start if options.keep == "nothing" else None
    inputs = inputs_of(start) if start else CURRENT_INPUTS
    arrays = (
        {key: array for key, array in start.arrays.items() if adapted or key.startswith(CALCIFICATION_NETS)}
        if start
        else {}
    )
    sampler, trainer = ExampleSampler(training), Trainer(training, arrays)

    networks = CalcificationNetworks.build(trainer, inputs)
    cluster_networks = ClusterNetworks.build(trainer, inputs, options.pretrained)
    if options.keep == "nothing" and any(not image.crop for image in training.images):
        train_calcification_networks(networks, sampler, trainer, options.effort)
    graphs = networks.graphs()
    cluster_arrays, validation = train_cluster_networks(cluster_networks, graphs, sampler, trainer, options.effort)

    threshold, settings = _choose_settings(validation, inputs.clusters, adapted)
    pairs = [
        calibration.validation_findings(image, inputs.spacing_mm, inputs.clusters, settings, threshold)
        for image in validation
    ]
    regions = calibration.scored_regions(validation, settings, threshold)
    # An adapted model has seen a site's few lesions, which cannot renew the rates that its answers were measured at.
    diagnosis = calibrate(regions) if calibration.learnt_pathology(validation) else None
    return Fitted(
        graphs | networks.weights() | cluster_arrays,
        settings.model_dump(),
        threshold,
        validation=pairs,
        figures=diagnosis.figures if diagnosis else (),
        notes=(*_NOTES, *(diagnosis.notes if diagnosis else ())),
        documents={"validation.csv": calibration.marks_by_site(pairs)},
        inputs=inputs,
        diagnosis=diagnosis.diagnosis if diagnosis else None,
    )


def _check(training: Training, options: NetworkOptions) -> None:
    if options.keep == "calcifications" and training.start is None:
        raise InputError("keep=calcifications needs a model to keep them from; add --from network")
    if options.pretrained and training.start and options.keep == "nothing":
        raise InputError("--from and pretrained= each give the picture network its start; leave out one of them")
    if training.start is None and all(image.crop for image in training.images):
        raise InputError(
            "the images are all crops, which do not say where each calcification is; "
            "add whole images, or add --from network to start from the bundled model"
        )
    patients = len({image.patient for image in training.images})
    if patients < 2 or not any(image.marking in ("normal", "complete") for image in training.images):
        raise InputError(
            "the network needs images of at least 2 patients, some with marking `normal` or `complete`, "
            "to learn what is not a calcification; add such images"
        )


def _choose_settings(
    validation: Sequence[ValidationImage], clusters: ClusterInputs, start: Model | None
) -> tuple[float, NetworkSettings]:
    """The threshold, and the other settings. An adapted model's thresholds are never below those of its `start`."""
    earlier = NetworkSettings.model_validate(start.description.settings if start else {})
    logits = calibration.threshold_logits(validation)
    if start:
        own = as_logit(start.description.threshold)
        floors = {kind: own - earlier.logit_offset(kind) for kind in IMAGE_KINDS}
        logits = {kind: max(floor, logits.get(kind, floor)) for kind, floor in floors.items()}
    digital_logit = logits.get("digital", max(logits.values()))
    threshold = float(as_score(digital_logit))
    settings = NetworkSettings(
        logit_offsets={kind: digital_logit - logit for kind, logit in logits.items() if logit != digital_logit},
        judges_malignancy=earlier.judges_malignancy or calibration.learnt_pathology(validation),
    )
    words = {
        **earlier.word_thresholds,
        **calibration.reliable_word_thresholds(validation, clusters, settings, threshold),
    }
    return threshold, settings.model_copy(update={"word_thresholds": words})
