from dataclasses import replace

import pytest
from helpers.dicom_files import make_dataset

from calcspot.reading import read_header
from calcspot.studies.priors import is_prior, last_prior

WOMAN = {"PatientName": "Garcia^Maria", "PatientBirthDate": "19610315", "IssuerOfPatientID": "NORTH"}


def exam(year, **attributes):
    return read_header(make_dataset(StudyDate=f"{year}0601", **WOMAN | attributes))


@pytest.mark.parametrize(
    ("attributes", "same"),
    [
        ({}, True),
        ({"PatientName": "GARCIA^MARIA^ELENA^^"}, True),
        ({"IssuerOfPatientID": None}, True),
        ({"PatientBirthDate": None}, True),
        ({"PatientID": "P2"}, False),
        ({"PatientName": "Garcia^Lucia"}, False),
        ({"PatientBirthDate": "19611102"}, False),
        ({"IssuerOfPatientID": "SOUTH"}, False),
        ({"PatientBirthDate": None, "PatientAge": "040Y"}, False),
    ],
)
def test_one_id_is_one_woman_unless_something_else_differs(attributes, same):
    assert is_prior(exam(2020, **attributes), exam(2022)) == same


def test_the_prior_is_her_last_earlier_exam():
    exams = [exam(2018), exam(2020), exam(2021, PatientName="Lee^Ann"), exam(2022), exam(2024)]
    assert last_prior(exam(2022), exams, lambda header: header) is exams[1]
    assert last_prior(exam(2018), exams, lambda header: header) is None
    assert last_prior(replace(exam(2022), study_date=None), exams, lambda header: header) is None


def test_a_named_exam_that_was_stored_without_check_digits_is_no_prior():
    assert not is_prior(replace(exam(2020), identity_check=None), exam(2022))
