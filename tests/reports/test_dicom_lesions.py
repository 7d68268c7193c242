"""Lesions, gaps and warnings in the DICOM reports."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from helpers.dicom_files import make_dataset, save, write_dicom
from helpers.made_reports import reports_of, two_views
from helpers.made_results import MODEL, analysed, cluster_at, refused
from helpers.report_content import clusters, items, listed, referenced_images, summary, value
from highdicom.seg import segread
from pydicom import dcmread
from pydicom.sr.codedict import codes

from calcspot.findings import Calcification
from calcspot.reports.dicom import FORMATS, files, make_reports, vocabulary
from calcspot.simulation.dicom_image import code_item
from calcspot.storage.results import ModelIdentity
from calcspot.studies.study import Study

STUDY = {"StudyInstanceUID": "1.2.3"}


def read(images, kind):
    return [dcmread(BytesIO(file.content)) for file in reports_of(images, [kind])]


def test_a_lesion_in_two_views_is_one_composite_feature_with_its_place_in_words(tmp_path):
    images = two_views(tmp_path)
    (cad,) = read(images, "sr")

    joined, alone = items(cad, "111034")
    (composite,) = items(joined, "111015")
    assert [value(items(composite, code)[0]) for code in ("111016", "111057")] == ["111154", "111158"]
    shown_in = [referenced_images(cad, items(cluster, "111010")[0])[0] for cluster in clusters(composite)]
    assert shown_in == [result.header.image_uid for _, result in images]
    _, first, second = value(items(cad, "111033")[0]).split("Lesion ")
    assert [value(items(each, "112039")[0]) for each in (joined, alone)] == ["Lesion 1", "Lesion 2"]
    assert "left breast, upper outer quadrant at" in first
    assert (items(alone, "111015"), len(clusters(alone))) == ([], 1)
    assert "quadrant" not in second
    assert value(items(cad, "111033")[0]).startswith("2 lesions, with 3 calcification clusters marked.")
    assert [value(items(joined, code)[0]) for code in ("111009", "111008")] == ["111344", "129766004"]


def test_a_partner_below_the_threshold_is_optional_and_is_listed_once(tmp_path):
    (cad,) = read(two_views(tmp_path, partner_score=0.45), "sr")
    (composite,) = items(cad, "111015")
    assert [value(cluster.ContentSequence[0]) for cluster in clusters(composite)] == ["111150", "111151"]
    assert len(clusters(cad)) == 3


def test_every_format_calls_a_lesion_by_one_name_and_uid(tmp_path):
    made = {file.name: dcmread(BytesIO(file.content)) for file in reports_of(two_views(tmp_path), FORMATS)}
    first, second = (item.UID for item in items(made["sr.dcm"], "112040"))

    groups = items(made["tid1500.dcm"], "125007")
    assert [items(group, "112040")[0].UID for group in groups] == [first, first, second]
    breast, quadrant, hour = items(groups[0], "363698007")
    assert [value(each) for each in (*breast.ContentSequence, quadrant)] == ["7771000", "C25569", "76365002"]
    assert hour.ConceptCodeSequence[0].CodeMeaning.endswith("o'clock position")
    assert len(items(groups[2], "363698007")) == 1, "one view gives no quadrant"
    assert [segment.get("TrackingUID") for segment in made["seg-1.dcm"].SegmentSequence] == [first, second, None]
    labels = made["gsps-2.dcm"].GraphicAnnotationSequence[0].TextObjectSequence
    assert [label.UnformattedTextValue for label in labels if "AnchorPoint" in label] == ["Lesion 1"]


def test_no_report_depends_on_the_malignancy_score(tmp_path):
    images = two_views(tmp_path)
    for file in reports_of(images, FORMATS):
        assert b"malignan" not in file.content.lower()
        assert b"0.876" not in file.content
    path, result = images[1]
    unjudged = tuple(replace(cluster, malignancy=None) for cluster in result.findings.all_clusters)
    without = path, replace(result, findings=replace(result.findings, all_clusters=unjudged))
    assert read([images[1]], "sc")[0].PixelData == read([without], "sc")[0].PixelData


def test_a_word_that_is_absent_or_unknown_has_no_code():
    assert vocabulary.descriptor_codes(None, "scattered") == []
    assert set(vocabulary.MORPHOLOGIES.values()) <= set(codes.CID6010.concepts.values())
    assert [code.meaning for code in vocabulary.CLOCK_POSITIONS.values()][::11] == [
        "1 o'clock position",
        "12 o'clock position",
    ]


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_shows_a_warning_and_a_breast_that_was_not_examined(tmp_path, kind):
    left = analysed(write_dicom(tmp_path / "left.dcm", **STUDY), warnings=("a third of the tissue is clipped",))
    right = refused(write_dicom(tmp_path / "right.dcm", None, 0.1, "R", **STUDY), "synthetic", unsupported=True)
    (file,) = reports_of([left, right], [kind])
    assert b"Warning: a third of the tissue is clipped." in file.content
    assert b"The right breast was not examined." in file.content
    if kind == "sr":
        assert summary(dcmread(BytesIO(file.content))) == ("111243", "111223")


def test_a_file_that_cannot_be_referred_to_is_still_counted(tmp_path):
    good = analysed(write_dicom(tmp_path / "good.dcm", **STUDY))
    (cad,) = read([good, refused(write_dicom(tmp_path / "cut.dcm", SeriesInstanceUID=None, **STUDY))], "sr")
    assert (summary(cad)[0], listed(cad)) == ("111243", {good[1].header.image_uid})
    assert "1 of 2 images not analysed" in value(items(cad, "111033")[0])


def test_each_mark_names_the_model_that_made_it(tmp_path):
    ours, (path, result) = (analysed(write_dicom(tmp_path / f"{n}.dcm", **STUDY), cluster_at(30, 60)) for n in "ab")
    theirs = path, replace(result, model=ModelIdentity("wavelet", "other", "f" * 64))
    (cad,) = read([ours, theirs], "sr")
    assert [value(items(each, "111001")[0]) for each in clusters(cad)] == ["calcspot network", "calcspot wavelet"]
    assert [len(items(detection, "111072")) for detection in items(cad, "111022")] == [1, 0]


def test_the_library_gives_dates_times_and_view_modifiers(tmp_path):
    image = make_dataset(ContentDate="20200131", ContentTime="101112")
    image.ViewCodeSequence[0].ViewModifierCodeSequence = [code_item("R-102D7", "Spot Compression", "SNM3")]
    (cad,) = read([analysed(save(image, tmp_path / "image.dcm"))], "sr")
    assert value(items(items(cad, "111031")[0], "111032")[0]) == "399055006"
    assert [str(items(cad, code)[0].Date) for code in ("111060", "111018")] == ["20000101", "20200131"]
    assert [str(items(cad, code)[0].Time) for code in ("111061", "111019")] == ["120000", "101112"]


@pytest.mark.parametrize("cluster_count", [0, 2])
@pytest.mark.parametrize("lone", [(), (Calcification(70, 20, 0.9, True, 0.5), Calcification(9, 9, 0.1, False, 0.5))])
def test_a_segmentation_reads_back_as_the_mask(tmp_path, cluster_count, lone):
    pixels = np.arange(161 * 123, dtype=np.uint16).reshape(161, 123) % 4000  # a frame that ends within a byte
    found = [cluster_at(30, 60), cluster_at(50, 120, 0.7)][:cluster_count]
    path, result = analysed(write_dicom(tmp_path / "image.dcm", pixels), *found)
    findings = replace(result.findings, all_calcifications=result.findings.all_calcifications + lone)
    (file,) = reports_of([(path, replace(result, findings=findings))], ["seg"])

    segments = segread(BytesIO(file.content)).get_pixels_by_source_instance(
        [result.header.image_uid], combine_segments=True
    )[0]
    segment_of_label = np.array([0, *np.repeat(range(1, cluster_count + 1), 3), cluster_count + 1], int)
    assert np.array_equal(segments, segment_of_label[findings.mask()])
    assert segments.any() == bool(cluster_count or lone)


def test_an_image_that_was_not_analysed_has_no_segmentation(tmp_path):
    assert reports_of([refused(write_dicom(tmp_path / "image.dcm"))], ["seg"]) == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("odd", ["Doe\\Jane", "A=B=C=D^E^F^G^H^I^J", "x" * 200, "a\nb", " "])
def test_odd_text_in_any_copied_attribute_stops_no_report(tmp_path, odd):
    keywords = "PatientName ReferringPhysicianName PatientID IssuerOfPatientID AccessionNumber StudyID StudyDescription"
    path = write_dicom(tmp_path / "image.dcm", **dict.fromkeys(keywords.split(), odd))
    assert len(reports_of([analysed(path, cluster_at(30, 60))], FORMATS)) == len(FORMATS)


def test_a_report_that_fails_leaves_the_others_and_its_cause_quotes_nothing(tmp_path, monkeypatch):
    def check_name(*_):
        raise TypeError("'Zelenkova' is no name")

    monkeypatch.setitem(files._ONE_AN_IMAGE, "gsps", check_name)
    path, result = analysed(write_dicom(tmp_path / "image.dcm"))
    made, (problem,) = make_reports(Study.of([result]), {result.image: path}, ["gsps", "sr"], MODEL)
    assert [file.name for file in made] == ["sr.dcm"]
    assert problem.startswith("gsps-1.dcm could not be made")
    assert "check_name" in problem
    assert "Zelenkova" not in problem
