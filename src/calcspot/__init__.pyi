from .datasets import LabelledImage, load_dataset, load_datasets
from .errors import InputError, RefusalCode
from .findings import Calcification, Cluster, Findings, Landmarks, Measurements
from .lesions import Lesion, Sighting
from .mammogram import Header, Mammogram
from .methods import detect, load_model
from .reading import read
from .storage.model_file import Model
from .workflows.archive import Run, detect_archive
from .workflows.diagnose import Diagnosis, diagnose
from .workflows.study import AnalysedStudy, detect_study
from .workflows.train import Recipe, train

__version__: str
__all__ = [
    "AnalysedStudy",
    "Calcification",
    "Cluster",
    "Diagnosis",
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
    "detect",
    "detect_archive",
    "detect_study",
    "diagnose",
    "load_dataset",
    "load_datasets",
    "load_model",
    "read",
    "train",
]
