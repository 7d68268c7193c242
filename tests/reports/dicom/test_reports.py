"""What the validators cannot see: that the reports say the right things."""

import warnings

import cv2
import numpy as np
import pytest
from helpers.dicom_files import change, made_from, make_dataset, make_raw_dataset, plain_breast, save, write_dicom
from helpers.dicom_validators import run
from helpers.made_reports import reports_of, write_reports
from helpers.made_results import analysed, cluster_at, refused
from helpers.report_content import clusters, items, listed, referenced_images, summary, value
from highdicom.sr import srread
from pydicom import Dataset, dcmread, uid
from pydicom.data import get_charset_files

from calcspot import InputError
from calcspot.findings import NOTHING_MARKED, RESEARCH_NOTICE
from calcspot.reports.formats import DICOM_FORMATS as FORMATS
from calcspot.storage.results import Result

STUDY = "1.2.3.4"


@pytest.fixture
def image(tmp_path):
    """Makes another image of one study."""
    return lambda *arguments, **attributes: write_dicom(
        tmp_path / f"{uid.generate_uid()}.dcm", *arguments, StudyInstanceUID=STUDY, **attributes
    )


@pytest.fixture
def report(tmp_path):
    """Writes one format for these images, and reads its first file back."""
    return lambda kind, *images, **options: dcmread(write_reports(images, tmp_path / "out", [kind], **options)[0])


def uid_of(pair):
    return pair[1].header.image_uid


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (["marked", "clear"], ("111242", "111222")),
        (["clear", "clear"], ("111241", "111222")),
        (["faint", "faint"], ("111241", "111222")),
        (["refused", "marked"], ("111244", "111223")),
        (["clear", "refused"], ("111243", "111223")),
        (["refused", "refused"], ("111245", "111224")),
    ],
)
def test_the_summary_agrees_with_the_findings_and_each_image_is_listed(image, report, states, expected):
    found = {
        "marked": [cluster_at(30, 60)],
        "clear": [],
        "faint": [cluster_at(30, 60, 0.5)],
    }
    images = [refused(image()) if state == "refused" else analysed(image(), *found[state]) for state in states]
    cad = report("sr", *images)

    assert summary(cad) == expected
    assert len(clusters(cad)) == states.count("marked")
    assert listed(cad) == set(map(uid_of, images))
    for code, status in (("111063", "analysed"), ("111025", "refused")):
        named = [uid for group in items(cad, code) for uid in referenced_images(cad, group.ContentSequence[0])]
        assert named == [uid_of(pair) for pair in images if pair[1].status == status]
    words = value(items(cad, "111033")[0])
    assert ("Not analysed: the file is damaged" in words) == ("refused" in states)
    assert (NOTHING_MARKED in words) == (expected[0] in ("111241", "111243"))


def test_coordinates_land_on_the_marked_pixel_of_the_right_image(image, report):
    pixels = plain_breast()
    pixels[70, 25] = 4095
    images = analysed(image()), analysed(image(pixels), cluster_at(25, 70))
    cad = report("sr", *images)

    speck = items(items(clusters(cad)[0], "111059")[0], "111010")[0]
    assert speck.GraphicData == [25.5, 70.5]
    assert pixels[int(speck.GraphicData[1]), int(speck.GraphicData[0])] == 4095
    assert referenced_images(cad, speck) == [uid_of(images[1])]
    box = [15.5, 60.5, 44.5, 60.5, 44.5, 92.5, 15.5, 92.5, 15.5, 60.5]
    assert items(cad, "111041")[0].GraphicData == box
    assert items(cad, "111010")[0].GraphicData == [30, 76.5]
    assert items(report("tid1500", *images), "111030")[0].GraphicData == box
    assert report("gsps", images[1]).GraphicAnnotationSequence[0].GraphicObjectSequence[0].GraphicData == box


def test_highdicom_reads_the_regions_of_the_measurement_report(image, tmp_path):
    for count in (0, 2):
        pair = analysed(image(), *[cluster_at(25, 70)] * count)
        (path,) = write_reports([pair], tmp_path / "out", ["tid1500"])
        assert len(srread(path).content.get_planar_roi_measurement_groups()) == count
        assert listed(dcmread(path)) == {uid_of(pair)}


def test_a_box_past_the_edge_is_kept_within_the_image(image, report):
    corners = np.reshape(items(report("sr", analysed(image(), cluster_at(1, 146))), "111041")[0].GraphicData, (-1, 2))
    assert (corners[:, 0].min(), corners[:, 1].max()) == (0, 160)


def test_a_report_holds_marks_only_unless_optional_ones_are_asked_for(image, report):
    found = [cluster_at(30, 60, score) for score in (0.6, 0.4, 0.39, 0.19)]
    pair = analysed(image(), *found)
    assert (len(clusters(report("sr", pair))), items(report("sr", pair), "111072")) == (1, [])
    cad = report("sr", pair, optional_marks=True)

    intents = [cluster.ContentSequence[0] for cluster in clusters(cad)]
    assert [(value(intent), *map(value, items(intent, "111071"))) for intent in intents] == [
        ("111150",),
        ("111151", 1),
        ("111151", 2),
    ]
    assert [value(items(cad, code)[0]) for code in ("111072", "111092")] == [2, 0]
    assert not items(cad, "111012"), "a score is no certainty"
    assert len(report("gsps", pair).GraphicAnnotationSequence[0].GraphicObjectSequence) == 1
    assert len(items(report("tid1500", pair), "111030")) == 1


def test_a_pair_counts_once_and_other_objects_are_set_aside(image, report, tmp_path):
    raw = make_raw_dataset(StudyInstanceUID=STUDY)
    shown = analysed(write_dicom(tmp_path / "shown.dcm", **made_from(raw)))
    volume = refused(image(ImageType=["DERIVED", "PRIMARY", "TOMO_PROJ"]), unsupported=True)
    form = refused(
        image(SOPClassUID=uid.SecondaryCaptureImageStorage, ConversionType="SD", ImagerPixelSpacing=None),
        unsupported=True,
    )
    cad = report("sr", analysed(save(raw, tmp_path / "raw.dcm")), shown, volume, form)

    assert (summary(cad), listed(cad)) == (("111241", "111222"), {uid_of(shown)})


@pytest.mark.parametrize("kind", FORMATS)
def test_a_study_of_set_aside_views_gets_a_report_that_says_why_and_another_modality_none(image, tmp_path, kind):
    views = [refused(image(), "this is a tomosynthesis image", unsupported=True, code="tomosynthesis") for _ in "ab"]
    (path,) = write_reports(views, tmp_path / "out", [kind])
    assert path.read_bytes().count(b"Not analysed: this is a tomosynthesis image") == 1
    assert NOTHING_MARKED.encode() not in path.read_bytes()
    assert reports_of([refused(image(), unsupported=True, code="other_modality")], [kind]) == []


def test_a_study_with_no_marks_gets_one_object_of_each_format_that_can_say_so(image):
    views = [analysed(image(None, 0.1, side, view)) for side in "RL" for view in ("CC", "MLO")]
    files = reports_of(views, FORMATS)
    assert [file.name for file in files] == ["sr.dcm", "tid1500-1.dcm", "gsps-1.dcm", "sc-1.dcm"]
    assert all(b"Images analysed: 4 of 4." in file.content for file in files + reports_of(views, ["seg"]))


def test_a_new_document_names_the_one_of_its_class_that_it_replaces(image, tmp_path):
    images = [analysed(image())]
    first = {file.name: file.reference for file in reports_of(images, FORMATS)}
    second = {file.name: file.content for file in reports_of(images, FORMATS, replaces=list(first.values()))}
    for name in ("sr.dcm", "tid1500-1.dcm"):
        (tmp_path / name).write_bytes(second[name])
        assert listed(dcmread(tmp_path / name), "PredecessorDocumentsSequence") == {first[name].instance}


@pytest.mark.parametrize("kind", ["sr", "tid1500", "gsps", "sc"])
def test_each_format_carries_the_notice_once_and_tells_failure_from_no_findings(image, tmp_path, kind):
    for pair, said, unsaid in (
        (analysed(image()), NOTHING_MARKED, "Not analysed"),
        (refused(image(), "cut short\\" * 300), "Not analysed: cut short", NOTHING_MARKED),
    ):
        (path,) = write_reports([pair], tmp_path / "out", [kind])
        content = path.read_bytes()
        assert content.count(RESEARCH_NOTICE.encode()) == 1
        assert said.encode() in content
        assert unsaid.encode() not in content


@pytest.mark.parametrize("sample", ["Fren", "Russ", "Greek", "Arab", "H31", "H32", "I2", "X1", "X2"])
def test_names_in_any_character_set_survive_and_are_not_warned_of(image, tmp_path, sample):
    original = dcmread(get_charset_files(f"chr{sample}.dcm")[0])
    path = image(SpecificCharacterSet=original.SpecificCharacterSet, PatientName=original.PatientName)
    assert not str(dcmread(path).PatientName).isascii()
    with warnings.catch_warnings(action="error"):
        paths = write_reports([analysed(path, cluster_at(30, 60))], tmp_path / "out", FORMATS)
    assert [str(dcmread(path).PatientName) for path in paths] == [str(original.PatientName)] * len(FORMATS)


@pytest.mark.filterwarnings("ignore")
def test_invalid_dates_are_blanked_and_ids_are_kept(image, tmp_path):
    odd = {"PatientBirthDate": "00000000", "StudyTime": "25:61", "PatientSex": "U", "AccessionNumber": "A" * 20}
    path = image(**odd, StudyID=None, PatientName=None)
    for written in write_reports([analysed(path)], tmp_path / "out", FORMATS):
        assert [dcmread(written)[keyword].value or "" for keyword in odd] == ["", "", "", "A" * 20]


def test_other_inputs_get_a_message_with_the_remedy(image, tmp_path):
    cv2.imwrite(tmp_path / "scan.png", plain_breast())
    with pytest.raises(InputError, match=r"scan\.png: .* PNG file; give the study's DICOM files"):
        write_reports([(tmp_path / "scan.png", Result("scan.png", "analysed"))], tmp_path, ["sr"])
    with pytest.raises(InputError, match="no SeriesInstanceUID"):
        write_reports([analysed(image(SeriesInstanceUID=None))], tmp_path, ["sr"])


def test_writing_again_leaves_no_report_of_an_image_that_has_gone(image, tmp_path):
    write_reports([analysed(image(), cluster_at(30, 60)), analysed(image())], tmp_path / "out", ["gsps", "sr"])
    write_reports([analysed(image())], tmp_path / "out", ["gsps", "json"])
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["gsps-1.dcm", "sr.dcm"]


def _table():
    entries = np.rint(4095 * np.linspace(0, 1, 1500) ** 2).astype("<u2")
    table = change(Dataset(), LUTDescriptor=[1500, 1000, 12], LUTData=entries.tobytes())
    return {"WindowCenter": None, "WindowWidth": None, "VOILUTSequence": [table]}


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize(
    ("attributes", "voi_option"),
    [
        ({"WindowCenter": [1900, 500], "WindowWidth": [900, 100]}, "+Wi"),
        ({"WindowCenter": 1900, "WindowWidth": 900, "PhotometricInterpretation": "MONOCHROME1"}, "+Wi"),
        ({"WindowCenter": 3000, "WindowWidth": 1800, "RescaleSlope": 2, "RescaleIntercept": -800}, "+Wi"),
        (_table(), "+Wl"),
    ],
)
def test_a_presentation_state_shows_the_image_as_it_shows_alone(image, tmp_path, attributes, voi_option, syntax):
    path = image(
        **attributes, PresentationLUTShape=None, syntax=syntax, SOPClassUID=uid.ComputedRadiographyImageStorage
    )
    (state,) = write_reports([analysed(path)], tmp_path / "out", ["gsps"])
    assert run("dcm2pnm", voi_option, 1, path, tmp_path / "alone.pgm")[0] == 0
    assert run("dcmp2pgm", "-p", state, path, tmp_path / "with.pgm")[0] == 0
    alone, with_state = (cv2.imread(tmp_path / name, 0).astype(int) for name in ("alone.pgm", "with.pgm"))
    assert alone.std() > 40
    assert np.abs(alone - with_state).max() <= 2


def test_a_presentation_state_keeps_a_sigmoid_and_the_shape_of_pixels(image, report):
    path = image(**_table() | {"WindowCenter": [2653, 2713], "WindowWidth": [900, 750]}, VOILUTFunction="SIGMOID")
    state = report("gsps", analysed(path, spacing_mm=(0.05, 0.1)))
    (voi,) = state.SoftcopyVOILUTSequence
    assert (voi.WindowCenter, voi.WindowWidth, voi.VOILUTFunction) == (2653, 900, "SIGMOID")
    assert state.DisplayedAreaSelectionSequence[0].PresentationPixelAspectRatio == [2, 1]


def test_each_object_has_a_series_of_its_own_that_is_named_for_its_view(image, tmp_path):
    images = [analysed(image(laterality=side), cluster_at(30, 60)) for side in "LRL"]
    for kind in ("gsps", "sc", "seg", "tid1500"):
        made = list(map(dcmread, write_reports(images, tmp_path / "out", [kind])))
        assert [each.SeriesDescription.split()[1:-2] for each in made] == [["L", "CC"], ["R", "CC"], ["L", "CC", "(2)"]]
        assert len({each.SeriesInstanceUID for each in made}) == 3


def test_a_secondary_capture_shows_no_name_burned_in_beside_the_breast(report, tmp_path):
    pictures = []
    for name in ("DOE", "ROE"):
        letters = cv2.putText(np.zeros((800, 600), np.uint8), name, (380, 90), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 255, 3)
        pixels = np.where(letters, 4000, plain_breast(800, 600))
        path = save(make_dataset(pixels), tmp_path / "named.dcm")
        pictures.append(report("sc", analysed(path, cluster_at(200, 400))).pixel_array)
    assert pictures[0].std() > 30
    assert np.array_equal(*pictures)
