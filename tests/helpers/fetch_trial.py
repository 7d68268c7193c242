"""`calcspot fetch` against Orthanc: by each protocol, over several pages, past a limit on results, through outages.

Run inside a network namespace: python -m helpers.fetch_trial FOLDER
"""

import csv
import os
import subprocess
import sys
import threading
from collections import Counter
from datetime import date
from pathlib import Path

from helpers.dicom_files import make_dataset
from helpers.orthanc import DICOMWEB, DIMSE, Orthanc
from pydicom import dcmread, uid

from calcspot.pacs.connection import Connection
from calcspot.pacs.fetch import fetch

NAME, PASSWORD = "Zelenkova^Vera", "correct-horse"
MARCH = date(2024, 3, 1), date(2024, 3, 31)
VOLUME = {"SOPClassUID": uid.BreastTomosynthesisImageStorage, "NumberOfFrames": 2}
PRIOR = "1.3.2"


def image(study, day, patient="P0", **attributes):
    stated = {"PatientName": NAME, "AccessionNumber": f"A{study}", "StudyTime": "120000"} | attributes
    return make_dataset(StudyInstanceUID=study, StudyDate=day, PatientID=patient, **stated)


def fill(orthanc):
    """Gives March's mammograms, of ten women on two days, and the first woman's prior."""
    march = [image(f"1.2.{n}", f"202403{1 + n % 2}1", f"P{n}", StudyTime=f"{8 + n:02}0000") for n in range(10)]
    march.append(image("1.2.0", "20240311", StudyTime="080000", syntax=uid.JPEGLSLossless))
    prior = image(PRIOR, "20220301")
    orthanc.add(
        *march,
        prior,
        image("1.2.0", "20240311", **VOLUME),
        image("1.2.20", "20240315", "P20", **VOLUME),
        image("1.2.21", "20240315", "P21", Modality="CT", SOPClassUID=uid.CTImageStorage),
        image("1.2.22", "20240401", "P22"),
        image("1.3.1", "20200301"),
        image("1.3.3", "20230301", **VOLUME),
        image("1.3.4", "20230601", PatientName="Other^Woman"),
    )
    return march, prior


def check_holds(folder, images):
    copies = {copy.SOPInstanceUID: copy for copy in map(dcmread, folder.rglob("*.dcm"))}
    assert copies.keys() == {each.SOPInstanceUID for each in images}
    assert all(copies[each.SOPInstanceUID].PixelData == each.PixelData for each in images)


def command(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "calcspot", "fetch", *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    said = done.stdout + done.stderr
    assert not any(secret in said for secret in ("Zelenkova", PASSWORD, "Traceback")), said
    return done.returncode, said


def with_outage(orthanc, connection, out, *, lasting):
    """Orthanc is killed before the fourth study."""

    def progress(stage, done, _):
        if (stage, done) == ("Fetching", 3):
            orthanc.stop()
            if not lasting:
                threading.Timer(0.3, orthanc.start).start()

    return Counter(
        entry.status
        for entry in fetch(connection, out, dates=MARCH, pause_s=0, wait_s=0.2 if lasting else 60, progress=progress)
    )


def main(folder):
    os.environ.update(CALCSPOT_PACS_USER="research", CALCSPOT_PACS_PASSWORD=PASSWORD)
    settings = {"AuthenticationEnabled": True, "RegisteredUsers": {"research": PASSWORD}, "LimitFindResults": 6}
    with Orthanc(folder, **settings) as orthanc:
        march, prior = fill(orthanc)
        web = Connection(DICOMWEB, page_size=3)
        for name, connection in {
            "web": web,
            "get": Connection(DIMSE),
            "move": Connection(DIMSE, move_port=11112),
        }.items():
            entries = fetch(connection, folder / name, dates=MARCH, priors=True, pause_s=0)
            assert Counter(entry.status for entry in entries) == {"fetched": 11, "no mammograms": 2}, (
                name,
                [(each.study_uid, each.status, each.reason) for each in entries],
            )
            assert [entry.prior_of for entry in entries if entry.study_uid == PRIOR] == ["1.2.0"]
            check_holds(folder / name, [*march, prior])

        for name, connection in {"web-outage": web, "get-outage": Connection(DIMSE)}.items():
            statuses = with_outage(orthanc, connection, folder / name, lasting=True)
            assert statuses == {"fetched": 3, "failed": 1, "not tried": 7}, statuses
            written = {path: path.stat().st_mtime_ns for path in (folder / name).rglob("*.dcm")}
            orthanc.start()
            assert with_outage(orthanc, connection, folder / name, lasting=False) == {"fetched": 10, "no mammograms": 1}
            check_holds(folder / name, march)
            assert all(path.stat().st_mtime_ns == time for path, time in written.items())

        out = folder / "listed"
        status, said = command(DICOMWEB, "--accessions", "A1.2.3,A404", "--out", out)
        assert (status, "1 fetched, 1 not found" in said) == (1, True), said
        rows = csv.DictReader((out / "fetch.csv").read_text().splitlines())
        assert {row["accession_number"]: row["status"] for row in rows} == {"A1.2.3": "fetched", "A404": "not found"}
        check_holds(out, [march[3]])
        status, said = command(DICOMWEB, "--dates", "2024-03-01", "--out", out, CALCSPOT_PACS_PASSWORD="wrong")
        assert (status, "refused access" in said) == (2, True), said
    print("every mammogram was fetched")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
