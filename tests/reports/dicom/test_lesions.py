"""Lesions, gaps and warnings in the DICOM reports."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from helpers.dicom_files import make_dataset, save, write_dicom
from helpers.made_reports import compared_reports, reports_of, two_views
from helpers.made_results import MODEL, analysed, cluster_at, refused
from helpers.report_content import clusters, items, listed, referenced_images, summary, value
from highdicom.seg import segread
from pydicom import dcmread, uid
from pydicom.sr.codedict import codes

from calcspot.findings import Calcification
from calcspot.reports.dicom import capture, files, make_reports, vocabulary
from calcspot.reports.formats import DICOM_FORMATS as FORMATS
from calcspot.simulation.dicom_image import code_item
from calcspot.storage.results import ModelIdentity
from calcspot.studies.study import Study

STUDY = {"StudyInstanceUID": "1.2.3"}


def read(images, kind, **options):
    return [dcmread(BytesIO(file.content)) for file in reports_of(images, [kind], **options)]


def test_a_lesion_in_two_views_is_one_composite_feature_with_its_place(tmp_path):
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
    quadrant, hour, depth = (
        items(composite, code)[0].ConceptCodeSequence[0] for code in ("111048", "111014", "111020")
    )
    assert quadrant.CodeValue == "76365002"
    assert f"at {hour.CodeMeaning.removesuffix(' position')}, {depth.CodeMeaning.lower()} third" in first
    (analysis,) = items(cad, "111004")
    assert (value(items(cad, "111065")[0]), value(analysis)) == ("111222", "133884007")
    assert referenced_images(cad, analysis) == shown_in


@pytest.mark.parametrize("views", [1, 2])
@pytest.mark.parametrize(
    ("change", "code", "more", "words"),
    [
        ("new", "129721008", 3, "new since 1999-01-01"),
        ("increased", "129726003", 1, "increased since 1999-01-01"),
        ("seen before", "SEEN", 0, "seen before on 1999-01-01"),
    ],
)
def test_a_change_is_a_temporal_feature_whose_earlier_place_is_no_mark(tmp_path, views, change, code, more, words):
    cad = dcmread(BytesIO(compared_reports(tmp_path, change, ["sr"], views)[0].content))

    (feature,) = (each for each in items(cad, "111015") if value(items(each, "111016")[0]) == "111153")
    assert [value(items(feature, each)[0]) for each in ("111049", "129810007", "111021")] == [code, more, words]
    assert words in value(items(cad, "111033")[0])
    hidden = [each for each in items(cad, "111059") if value(each.ContentSequence[0]) == "111152"]
    earlier = {referenced_images(cad, items(each, "111041")[0])[0] for each in hidden}
    assert len(earlier) == 1
    assert earlier <= listed(cad, "PertinentOtherEvidenceSequence")
    assert cad.PertinentOtherEvidenceSequence[0].StudyInstanceUID == "1.2.1"
    assert items(hidden[0], "111010")[0].GraphicData == [55.5, 65.5]
    assert value(items(cad, "111004")[-1]) == "133886009"


def test_a_lesion_that_is_not_comparable_claims_no_change(tmp_path):
    cad = dcmread(BytesIO(compared_reports(tmp_path, "not comparable", ["sr"])[0].content))
    assert "not comparable with 1999-01-01" in value(items(cad, "111033")[0])
    assert (items(cad, "111049"), listed(cad, "PertinentOtherEvidenceSequence")) == ([], set())


def test_the_older_codes_replace_every_snomed_code_and_only_when_asked(tmp_path):
    images = two_views(tmp_path)
    older, present = reports_of(images, FORMATS, codes="srt"), reports_of(images, FORMATS)

    def schemes(files):
        reports = (dcmread(BytesIO(file.content)) for file in files)
        return {
            each.value for report in reports for each in report.iterall() if each.keyword == "CodingSchemeDesignator"
        }

    assert schemes(older) ^ schemes(present) == {"SRT", "SCT"}
    assert value(items(dcmread(BytesIO(older[0].content)), "111022")[0]) == "F-01775"


def test_a_partner_below_the_threshold_is_sent_only_as_an_optional_mark_and_once(tmp_path):
    images = two_views(tmp_path, partner_score=0.55)
    assert len(clusters(read(images, "sr")[0])) == 2
    (cad,) = read(images, "sr", optional_marks=True)
    (composite,) = items(cad, "111015")
    assert [value(cluster.ContentSequence[0]) for cluster in clusters(composite)] == ["111150", "111151"]
    assert len(clusters(cad)) == 3


def test_every_format_calls_a_lesion_by_one_name_and_uid(tmp_path):
    made = {file.name: dcmread(BytesIO(file.content)) for file in reports_of(two_views(tmp_path), FORMATS)}
    first, second = (item.UID for item in items(made["sr.dcm"], "112040"))

    groups = items(made["tid1500-1.dcm"], "125007") + items(made["tid1500-2.dcm"], "125007")
    assert [items(group, "112040")[0].UID for group in groups] == [first, second, first]
    breast, quadrant, hour = items(groups[0], "363698007")
    assert [value(each) for each in (*breast.ContentSequence, quadrant)] == ["7771000", "C25569", "76365002"]
    assert hour.ConceptCodeSequence[0].CodeMeaning.endswith("o'clock position")
    assert len(items(groups[1], "363698007")) == 1, "one view gives no quadrant"
    assert [segment.get("TrackingUID") for segment in made["seg-1.dcm"].SegmentSequence] == [first, second, None]
    labels = made["gsps-2.dcm"].GraphicAnnotationSequence[0].TextObjectSequence
    assert [label.UnformattedTextValue for label in labels if "AnchorPoint" in label] == ["Lesion 1"]


def test_a_picture_numbers_its_boxes_by_their_lesions(tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        capture, "sheet", lambda *_, lesion_numbers: drawn.append(lesion_numbers) or np.zeros((9, 900, 3), np.uint8)
    )
    left = analysed(write_dicom(tmp_path / "l.dcm", **STUDY), cluster_at(30, 60, 0.9), cluster_at(50, 120, 0.7))
    right = analysed(write_dicom(tmp_path / "r.dcm", None, 0.1, "R", **STUDY), cluster_at(30, 60, 0.8))
    reports_of([left, right], ["sc"])
    assert drawn == [[1, 3], [2]]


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
    assert vocabulary.descriptor_codes("coarse heterogeneous", None)[0][1].value == "129763007"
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
    (cad,) = read([ours, theirs], "sr", optional_marks=True)
    assert [value(items(each, "111001")[0]) for each in clusters(cad)] == ["calcspot network", "calcspot wavelet"]
    assert [len(items(detection, "111072")) for detection in items(cad, "111022")] == [1, 0]


def test_the_library_gives_dates_times_and_view_modifiers(tmp_path):
    image = make_dataset(ContentDate="20200131", ContentTime="101112")
    image.ViewCodeSequence[0].ViewModifierCodeSequence = [code_item("R-102D7", "Spot Compression", "SNM3")]
    (cad,) = read([analysed(save(image, tmp_path / "image.dcm"))], "sr")
    assert value(items(items(cad, "111031")[0], "111032")[0]) == "399055006"
    assert [str(items(cad, code)[0].Date) for code in ("111060", "111018")] == ["20000101", "20200131"]
    assert [str(items(cad, code)[0].Time) for code in ("111061", "111019")] == ["120000", "101112"]


@pytest.mark.parametrize("cluster_count", [1, 2])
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


def test_a_synthetic_view_stored_as_a_volume_of_one_frame_gets_every_report(tmp_path):
    stored = {"SOPClassUID": uid.BreastTomosynthesisImageStorage, "NumberOfFrames": 1}
    path = write_dicom(tmp_path / "a.dcm", ImageType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"], **stored)
    files = reports_of([analysed(path, cluster_at(30, 60))], FORMATS)
    assert len(files) == len(FORMATS)
    assert not any(uid.DigitalMammographyXRayImageStorageForPresentation.encode() in file.content for file in files)
    made = dcmread(BytesIO(files[-1].content))
    source = made.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0].SourceImageSequence[0]
    assert (source.ReferencedSOPClassUID, bool(made.pixel_array[60, 30])) == (stored["SOPClassUID"], True)


def test_a_segmentation_has_its_images_frame_of_reference(tmp_path):
    stated = analysed(write_dicom(tmp_path / "a.dcm", FrameOfReferenceUID="1.9", **STUDY), cluster_at(30, 60))
    (file,) = reports_of([stated], ["seg"])
    made = segread(BytesIO(file.content))
    assert made.FrameOfReferenceUID == "1.9"
    assert made.get_pixels_by_source_instance([stated[1].header.image_uid])[0, 60, 30, 0]
    assert "FrameOfReferenceUID" not in read(two_views(tmp_path), "seg")[0]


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
