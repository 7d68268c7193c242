"""What a diagnosis and a malignancy score have been measured to mean, in words. Every interface shows these."""

from dataclasses import dataclass

from calcspot.mammogram import ImageKind
from calcspot.storage.model_file import Description, DiagnosisCalibration, Figure

_ABOUT_A_THIRD = (0.28, 0.39)


@dataclass(frozen=True)
class Question:
    """One step of the diagnosis, by its answers for a low score and for a high one."""

    no: str
    yes: str

    def __str__(self) -> str:
        return f"{self.no.capitalize()} or {self.yes}"

    @property
    def accuracy_key(self) -> str:
        return f"{self.no}_or_{self.yes}_balanced_accuracy"

    @property
    def auc_key(self) -> str:
        return f"{self.no}_or_{self.yes}_auc"


FINDING, PATHOLOGY = Question("normal", "abnormal"), Question("benign", "malignant")


def unmeasured_text(description: Description, kind: ImageKind | None) -> str:
    """Why a model gives no verdict on this kind of image, and how to get one."""
    never = "so it never answers normal, benign or malignant"
    kinds = " and ".join(one.kind for one in description.diagnosis if one.kind and one.cancer_share is not None)
    if not kinds:
        return (
            f"This model has no measured rates of missed cancers for any kind of image, {never}; to measure them, "
            "train it on findings with a pathology, on images whose kind is stated."
        )
    if kind is None:
        return (
            f"This model's answers were measured on {kinds} images, and this image's kind is not stated, {never}; "
            "state it with --image-kind, or in a column image_kind."
        )
    return (
        f"This model's answers were measured on {kinds} images, not on {kind} ones, {never}; to measure them, "
        f"train it on {kind} findings with a pathology."
    )


def rates_text(calibration: DiagnosisCalibration, views: int = 1) -> str:
    """The measured rates of a model's answers for a lesion with this many views, and what they were measured on."""
    several = calibration.several_views if views > 1 else None
    thresholds = several or calibration.one_view
    rates = {figure.key: figure for figure in thresholds.rates}
    sample = f"{calibration.measured_on}{', with both views' if several else ''}"
    sentences = [f"Measured for {calibration.kind} images, by cross-validation on {sample}."]
    if thresholds.normal_below is None:
        sentences.append("That is too few cancers to show that normal or benign is safe, so it answers neither.")
    elif thresholds.benign_below is None:
        sentences.append("No score cleared benign findings safely, so it never answers benign.")
    if thresholds.normal_below is not None and {"cancers_cleared", "benign_cleared"} <= rates.keys():
        sentences.append(
            f"It answered normal or benign for {_percent(rates['cancers_cleared'])} of cancers "
            f"and {_percent(rates['benign_cleared'])} of benign findings."
        )
    if "called_right" in rates:
        sentences.append(
            f"It answered malignant for {_percent(rates['cancers_called'])} of cancers, "
            f"and {_percent(rates['called_right'])} of those answers were right."
        )
    else:
        sentences.append("No score showed a cancer reliably, so it never answers malignant.")
    if calibration.cancer_share is not None:
        sentences.append(f"These rates hold for a set like that one, in which {_share(calibration.cancer_share)}.")
    return " ".join(sentences)


def malignancy_text(calibration: DiagnosisCalibration, auc: Figure) -> str:
    """One short text, to show wherever a cluster's `malignancy` is shown. It gives no verdict."""
    return (
        "The malignancy score ranks clusters from 0 (like benign ones) to 1 (like cancers); it is not a probability. "
        f"On {calibration.kind} images a cancer scored above a benign finding in {_percent(auc)} of pairs, among "
        f"{calibration.measured_on}, of which {_share(calibration.cancer_share or 0)}."
    )


def _percent(figure: Figure) -> str:
    if figure.low is None or figure.high is None:
        return f"{figure.value:.0%}"
    return f"{figure.value:.0%} (95% interval {100 * figure.low:.0f} to {100 * figure.high:.0f})"


def _share(cancer_share: float) -> str:
    low, high = _ABOUT_A_THIRD
    return "a third are cancers" if low <= cancer_share <= high else f"{cancer_share:.0%} are cancers"
