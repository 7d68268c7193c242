from .datasets import LabelledImage, load_dataset, load_datasets
from .errors import InputError, RefusalCode
from .evaluation import Evaluation
from .evaluation.assessment import Assessment, Comparison
from .findings import Calcification, Cluster, Findings, Landmarks, Measurements
from .lesions import Lesion, Sighting
from .mammogram import Header, Mammogram
from .methods import detect, load_model
from .reading import read
from .storage.model_file import Model
from .workflows.archive import Run, detect_archive
from .workflows.diagnose import Diagnosis, diagnose
from .workflows.evaluation.evaluate import compare, evaluate
from .workflows.study import AnalysedStudy, detect_study
from .workflows.train import Recipe, train

__version__: str
__all__ = [
    "AnalysedStudy",
    "Assessment",
    "Calcification",
    "Cluster",
    "Comparison",
    "Diagnosis",
    "Evaluation",
    "Findings",
    "Header",
    "InputError",
    "LabelledImage",
    "Landmarks",
    "Lesion",
    "Mammogram",
    "Measurements",
    "Model",
    "Recipe",
    "RefusalCode",
    "Run",
    "Sighting",
    "compare",
    "detect",
    "detect_archive",
    "detect_study",
    "diagnose",
    "evaluate",
    "load_dataset",
    "load_datasets",
    "load_model",
    "read",
    "train",
]
