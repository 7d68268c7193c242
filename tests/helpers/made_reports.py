"""DICOM reports of made results."""

from dataclasses import replace

from helpers.dicom_files import plain_breast, write_dicom
from helpers.made_results import MODEL, analysed, cluster_at

from calcspot.findings import Landmarks
from calcspot.lesions.change import Comparison
from calcspot.reports.dicom import ReportOptions, make_reports, save_reports
from calcspot.studies.study import Study


def _study_and_paths(images):
    return Study.of(result for _, result in images), {result.image: path for path, result in images}


def reports_of(images, formats, model=MODEL, replaces=(), **options):
    """The report files of a study, given as pairs of file and result. All must be made."""
    files, problems = make_reports(
        *_study_and_paths(images), formats, model, ReportOptions(**options), replaces=replaces
    )
    assert problems == []
    return files


def write_reports(images, folder, formats, model=MODEL, **options):
    paths, problems = save_reports(*_study_and_paths(images), folder, formats, model, ReportOptions(**options))
    assert problems == []
    return paths


def compared_reports(folder, change, formats, views=2):
    """The reports of `two_views`, whose first lesion has this change since an exam with the study UID 1.2.1."""
    study, paths = _study_and_paths(two_views(folder)[:views])
    earlier = [
        (path, replace(result, image=f"then/{path.name}"))
        for path, result in two_views(folder / "then", StudyInstanceUID="1.2.1")
    ]
    prior, prior_paths = _study_and_paths(earlier)
    specks = {"increased": ((50, 60), (52, 61)), "seen before": ((50, 60), (52, 61), (55, 70))}.get(change, ())
    comparisons = tuple(
        Comparison(
            view.image,
            0,
            change,
            "1999-01-01",
            None,
            f"then/{view.image}",
            (40, 50, 70, 80),
            None,
            specks,
            0.5 if specks else None,
        )
        for view in study.views
    )
    files, problems = make_reports(
        replace(study, prior=prior, comparisons=comparisons), paths | prior_paths, formats, MODEL
    )
    assert problems == []
    return files


def two_views(folder, partner_score=0.9, **attributes):
    """A left breast with a lesion in its upper outer quadrant, and a second one that only the CC view shows."""
    images = []
    for seed, (view, clusters) in enumerate(
        {
            "CC": [cluster_at(200, 200, 0.95), cluster_at(400, 330, 0.7)],
            "MLO": [cluster_at(200, 70, partner_score)],
        }.items()
    ):
        pixels = plain_breast(600, 600, seed)
        path = write_dicom(folder / f"{view}.dcm", pixels, 0.2, "L", view, **{"StudyInstanceUID": "1.2.3"} | attributes)
        words = {"morphology": "fine pleomorphic", "distribution": "grouped"}
        clusters = [
            replace(cluster, measurements=replace(cluster.measurements, **words), malignancy=0.8765)
            for cluster in clusters
        ]
        _, result = analysed(path, *clusters, spacing_mm=(0.2, 0.2))
        images.append((path, replace(result, findings=replace(result.findings, landmarks=Landmarks((480, 300))))))
    return images
