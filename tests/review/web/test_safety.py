import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from helpers.dicom_files import write_dicom
from helpers.workstation import TOKEN, Api, box, point, review_process

from calcspot.errors import InputError
from calcspot.review.annotations.store import Store
from calcspot.review.web import annotating_routes, reading_routes
from calcspot.studies.study import short_id

IMAGE = "B/L-CC.dcm"


def test_every_route_answers_401_without_the_token_even_after_a_visit_with_it(serve, study):
    client = serve(study.images, results=study.results).client
    for path in ("/", "/static/main.js", "/api/worklist"):
        assert client.get(path, params={"token": TOKEN}).status_code == 200
    routes = [route for module in (reading_routes, annotating_routes) for route in module.router.routes]
    requests = [(method, f"/api{route.path}") for route in routes for method in route.methods]
    requests += [("GET", path) for path in ("/", "/static/main.js", "/static/", "/docs", "/nothing", "/é/api/study")]
    for method, path in requests:
        for query in ({}, {"token": TOKEN[:-1]}, {"token": "é"}):
            assert client.request(method, path, params=query).status_code == 401, path


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "example.invalid:8000"}, 403),
        ({"Host": "127.0.0.1.example.invalid"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://example.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(serve, study, headers, status):
    client = serve(study.images, results=study.results).client
    assert client.get(f"/{TOKEN}/api/study", headers=headers).status_code == status


def test_every_answer_carries_each_protective_header(serve, study):
    api = serve(study.images, results=study.results)
    expected = {
        "X-Content-Type-Options": "nosniff",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }
    answers = [api.client.get(path) for path in ("/", f"/{TOKEN}/", f"/{TOKEN}/static/main.js", f"/{TOKEN}/nothing")]
    for answer in (*answers, api.get("study"), api.case("B", "/report/results")):
        assert {name: answer.headers.get(name) for name in expected} == expected
        policy = answer.headers["Content-Security-Policy"]
        assert re.fullmatch("default-src '(self|none)';.*frame-ancestors 'none'.*", policy)
        assert "script-src" not in policy


def test_nothing_outside_the_path_is_served(serve, study, tmp_path):
    outside = write_dicom(tmp_path / "private/secret.dcm", PatientID="secret")
    (study.images / "link.dcm").symlink_to(outside)
    (study.images / "inside.dcm").symlink_to(study.images / IMAGE)
    api = serve(study.images, results=study.results)
    assert "secret" not in api.get("worklist").text
    assert "outside the reviewed folder" in api.image("link.dcm").json()["detail"]
    assert api.image("link.dcm", "/marks/results").status_code == 422
    assert api.image("inside.dcm").status_code == 200
    assert api.image("../private/secret.dcm").status_code == 404
    assert api.client.get(f"/{TOKEN}/static/%2e%2e/store.py").status_code == 404

    (study.images / "images.csv").write_text("image,patient\n../private/secret.dcm,1\n")
    api = serve(study.images)
    [entry] = api.workstation.catalogue.images
    assert api.get(f"images/{entry}").status_code == 422


def test_a_file_whose_name_is_not_valid_text_is_read_annotated_and_counted(serve, study):
    (study.images / IMAGE).rename(study.images / os.fsdecode(b"caf\xe9.dcm"))
    api = serve(study.images, results=study.results)
    assert api.edit("caf\\udce9.dcm", "one", "p", point(5, 5)).status_code == 200
    assert api.rows(reader="one")["B"]["read"] == "started"


def test_a_killed_server_loses_no_confirmed_edit_and_leaves_the_images_alone(study, tmp_path):
    def state():
        return {path: path.stat().st_mtime_ns for folder in vars(study).values() for path in folder.rglob("*")}

    before = state()
    arguments, environment = (study.images, "--results", study.results), os.environ | {"XDG_DATA_HOME": str(tmp_path)}
    with review_process(*arguments, env=environment) as process:
        assert str(tmp_path / "calcspot/review") in process.stdout.readline()
        listening = [one.laddr.ip for one in psutil.Process(process.pid).net_connections() if one.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
        api = Api.at(process.address)
        for index in range(10):
            assert api.edit(IMAGE, "one", f"p{index}", point(index, 5)).status_code == 200
        process.kill()
    with review_process(*arguments, env=environment) as again:
        assert len(Api.at(again.address).items(IMAGE, "one")) == 10
        assert Api.at(again.address).token != api.token
    assert state() == before

    command = [
        sys.executable,
        "-m",
        "calcspot",
        "review",
        study.images,
        "--export",
        tmp_path / "out",
        "--reader",
        "ONE",
    ]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "calcifications: 10" in done.stdout


def test_a_newer_schema_or_a_damaged_store_is_refused_and_left_as_it_is(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer")) as database:
        database.execute("PRAGMA user_version = 99")
    (tmp_path / "damaged").write_text("not a database" * 20)
    for name, message in (("newer", "upgrade calcspot"), ("damaged", "cannot keep annotations")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match=message):
            Store(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(
    "item", [point(300, 5), point(-1, 5), point("NaN", 5), box(9, 9, 5, 20), box(9, 9, 9, 20), {"kind": "verdict"}]
)
def test_an_impossible_annotation_is_refused(serve, study, item):
    api = serve(study.images, results=study.results)
    assert api.edit(IMAGE, "one", "p", item).status_code == 422
    assert api.items(IMAGE, "one") == {}


def test_a_readers_name_is_one_in_any_letter_case_and_cannot_be_the_consensus(serve, study):
    api = serve(study.images, results=study.results)
    assert [api.post("readers", {"name": name}).json()["name"] for name in ("Zoë B", " zoe\u0308  b")] == ["Zoë B"] * 2
    for name in ("", "Consensus", "x" * 61, "a\0b"):
        assert api.post("readers", {"name": name}).status_code == 422
    assert api.get(f"images/{short_id(IMAGE)}/reads/own", reader="nobody").status_code == 403
