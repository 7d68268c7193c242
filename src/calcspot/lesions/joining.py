"""From the clusters of a study's views to its lesions."""

from collections.abc import Sequence

from calcspot.lesions.lesion import Lesion, Sighting, View


def find_lesions(views: Sequence[View]) -> tuple[Lesion, ...]:
    """The lesions of one study, most suspicious first. Every marked cluster is in exactly one."""
    marks = [
        (view.header.laterality, Sighting(view.image, view.header.view, index, cluster))
        for view in views
        for index, cluster in enumerate(view.findings.all_clusters)
        if cluster.marked
    ]
    marks.sort(key=lambda mark: -mark[1].cluster.score)
    return tuple(
        Lesion(number, side, (sighting,), sighting.cluster.score, sighting.cluster.malignancy)
        for number, (side, sighting) in enumerate(marks, 1)
    )
