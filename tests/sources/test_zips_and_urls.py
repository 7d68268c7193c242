"""A zip, a DICOMDIR and a URL give what their folder gives."""

import io
import logging
import shutil
import struct
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers.archive_bench import in_process_bench
from helpers.dicom_files import make_dataset, plain_breast, write_dicom

from calcspot import InputError, load_dataset
from calcspot.sources import files, zips
from calcspot.sources.inputs import list_inputs, local_folder
from calcspot.sources.locations import without_credentials


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = in_process_bench(tmp_path, monkeypatch)
    (bench.images / "notes.txt").write_text("no image")
    (bench.images / "cut.dcm").write_bytes((bench.images / "a.dcm").read_bytes()[:-9000])
    return bench


def zipped(entries):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as pack:
        for name, data in entries.items():
            pack.writestr(name, data)
    return content.getvalue()


def contents(folder, prefix=""):
    found = (path for path in folder.rglob("*") if path.is_file() and ".calcspot" not in path.parts)
    return {prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def results_of(bench, place, name, **options):
    bench.out = bench.images.parent / name
    bench.run(place, **{"formats": ["png", "html"]} | options)
    return contents(bench.out)


def write(path, content):
    path.write_bytes(content)
    return path


def as_dataset(bench):
    bench.add_png("bare.png")
    (bench.images / "images.csv").write_text("image,patient,spacing_mm,fold\nbare.png,p,0.1,0\ngone.png,q,0.1,1")


def test_a_zip_gives_the_files_that_its_folder_gives_and_resumes(bench, tmp_path):
    pack = write(tmp_path / "export.ZIP", zipped(contents(bench.images)))
    assert results_of(bench, bench.images, "plain") == results_of(bench, pack, "zipped")
    write_dicom(bench.images / "deep/b", plain_breast(seed=7))
    (bench.images / "cut.dcm").unlink()
    write(pack, zipped(contents(bench.images)))
    assert (bench.run(pack).removed, bench.worked_on) == (1, ["deep/b"])


def test_zips_in_a_folder_and_in_a_zip_are_searched_and_a_broken_one_is_refused(bench):
    image = (bench.images / "a.dcm").read_bytes()
    pack = zipped(
        {"in.zip": zipped({"x": image}), "bad.zip": b"PK", "more.7z": b"7z", "__MACOSX/._in.zip": b"\0\5\x16\7"}
    )
    write(bench.images / "p.zip", pack)
    bench.run(formats=["json"])
    packed = {name: status for name, status in bench.statuses().items() if "zip" in name}
    assert packed == {"p.zip/in.zip/x": "analysed", "p.zip/bad.zip": "refused", "p.zip/more.7z": "refused"}

    write(bench.images / "p.zip", pack[:-30])  # as in the middle of a copy: its entries are not known to be gone
    assert bench.run(formats=["json"]).removed == 0
    assert "zip is damaged" in next(row["reason"] for row in bench.table() if row["image"] == "p.zip")
    write(bench.images / "p.zip", pack)
    bench.run(formats=["json"])
    assert "p.zip" not in bench.statuses() and "p.zip/in.zip/x" not in bench.worked_on


def test_no_entry_leads_out_of_the_results_folder_or_takes_the_place_of_another(bench, tmp_path):
    names = ["../../up.dcm", f"{tmp_path}/absolute.dcm", "..\\back.dcm", "a//b.dcm", "a/./b.dcm"]
    pack = write(tmp_path / "odd.zip", zipped(dict.fromkeys(names, (bench.images / "a.dcm").read_bytes())))
    before, bench.out = set(contents(tmp_path)), tmp_path / "deep/down/out"
    assert bench.run(pack).count("analysed") == len(names)
    with local_folder(pack, bench.out / "copies") as folder:
        assert len(contents(folder)) == len(names)
    assert all(name.startswith("deep/down/out/") for name in set(contents(tmp_path)) - before)


def with_field(content, offset, form, value):
    """A zip of one entry, with a field of its central directory changed (APPNOTE 4.3.12)."""
    content = bytearray(content)
    struct.pack_into(form, content, content.rindex(b"PK\1\2") + offset, value)
    return bytes(content)


ONE = zipped({"a.dcm": b"x"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_field(ONE, 24, "<I", 2 * 10**9), "100 times its size"),
        (zipped({f"{number}.zip": with_field(ONE, 24, "<I", 6 * 10**8) for number in range(2)}), "100 times its size"),
        (zipped({"b.zip": zipped({"c.zip": zipped({"d.zip": ONE})})}), "over 3 deep"),
        (zipped(dict.fromkeys("abcdef", b"")), "over 5 entries"),
        (ONE[:-22] + struct.pack("<4s28xQ16x4s16x", b"PK\6\6", 10**7, b"PK\6\7") + ONE[-22:], "over 5 entries"),
        (zipped({"a/" * 600 + "b": b""}), "1,000 characters"),
        (with_field(ONE, 8, "<H", 1), "password"),
        (with_field(ONE, 10, "<H", zipfile.ZIP_BZIP2), "deflate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_zip_past_a_limit_is_refused_with_the_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(zips, "MAX_ENTRIES", 5)
    pack = write(tmp_path / "big.zip", content)
    (source,) = list_inputs([pack])
    with pytest.raises(InputError, match=f"big.zip: .*{cause}.*give the folder"), source.on_disk():
        pass


def test_an_entry_that_is_corrupt_or_too_large_is_refused_alone(bench, tmp_path, monkeypatch):
    image = (bench.images / "a.dcm").read_bytes()
    content = with_field(zipped({"good": image, "large": image + bytes(10**6), "rotten": image}), 16, "<I", 0)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 500_000)
    monkeypatch.setattr("calcspot.reading.files.MAX_FILE_BYTES", 500_000)
    bench.run(write(tmp_path / "p.zip", content), formats=["json"])
    assert {row["image"]: row["code"] for row in bench.table()} == {
        "good": "",
        "large": "too_large",
        "rotten": "damaged",
    }


def test_a_zipped_dataset_is_a_dataset(bench, tmp_path):
    as_dataset(bench)
    pack = write(tmp_path / "set.zip", zipped(contents(bench.images, "set/")))
    assert results_of(bench, bench.images, "plain", only="fold=0") == results_of(bench, pack, "zipped", only="fold=0")
    bench.run(pack)
    assert bench.statuses() == {"bare.png": "analysed", "gone.png": "refused"}
    with local_folder(pack) as folder:
        assert load_dataset(folder)[0].path.read_bytes() == (bench.images / "bare.png").read_bytes()
    assert not folder.exists()


def test_a_chained_url_reads_a_tar(bench, tmp_path):
    pack = shutil.make_archive(tmp_path / "export", "tar", tmp_path, "images")
    assert results_of(bench, bench.images, "plain") == results_of(bench, f"tar://images::{pack}", "tar")


def test_a_dicomdir_gives_its_files_in_either_case_and_a_missing_one_is_refused(bench, tmp_path):
    from pydicom.fileset import FileSet

    disc = FileSet()
    for number in range(3):
        required = {"StudyID": "1", "StudyDate": "20240101", "StudyTime": "1200", "SeriesNumber": 1}
        disc.add(make_dataset(plain_breast(seed=number), StudyInstanceUID="1.1", InstanceNumber=number, **required))
    disc.write(tmp_path / "cd")
    whole = results_of(bench, tmp_path / "cd", "folder")
    write_dicom(tmp_path / "cd/unlisted.dcm")
    assert results_of(bench, tmp_path / "cd/DICOMDIR", "listed") == whole
    first, second, _ = sorted((tmp_path / "cd").rglob("IM*"))
    first.rename(first.with_name(f"{first.name.lower()}.;1"))
    second.unlink()
    run = bench.run(tmp_path / "cd/DICOMDIR", formats=["json"])
    assert (run.count("analysed"), run.count("refused")) == (2, 1)


@pytest.fixture(scope="module")
def s3_server():
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "dummy")
    for name, value in {**keys, "AWS_ENDPOINT_URL": s3_server, "AWS_EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(name, value)
    system = s3fs.S3FileSystem(skip_instance_cache=True)
    system.mkdir("scans")
    yield system
    system.rm("scans", recursive=True)
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def downloads(caplog):
    """Gives the objects that the S3 server has sent since it was last asked."""
    caplog.set_level(logging.INFO, "werkzeug")

    def sent():
        requests = [message.split("GET ")[1].split()[0] for message in caplog.messages if "GET /scans/" in message]
        caplog.clear()
        return {request.removeprefix("/scans/") for request in requests}

    return sent


def test_a_bucket_gives_what_its_folder_gives_and_resuming_downloads_only_what_changed(bench, bucket, downloads):
    write(bench.images / "p.zip", zipped({"x.dcm": write_dicom(bench.images / "x.dcm").read_bytes()}))
    bucket.pipe(contents(bench.images, "scans/2024/") | {"scans/2024b/other.dcm": b""})
    assert results_of(bench, bench.images, "plain") == results_of(bench, "s3://scans/2024/", "bucket")
    assert "2024/a.dcm" in downloads()
    bench.run("s3://scans/2024", formats=["png", "html"])
    assert (bench.worked_on, downloads()) == ([], set())
    bucket.pipe("scans/2024/a.dcm", write_dicom(bench.images / "a.dcm").read_bytes())
    bucket.rm("scans/2024/deep/b")
    assert (bench.run("s3://scans/2024").removed, downloads()) == (1, {"2024/a.dcm"})
    with pytest.raises(InputError, match="s3://scans/2025: it was not found"):
        bench.run("s3://scans/2025")


def test_a_dataset_in_a_bucket_is_copied_once_and_kept_up_to_date(bench, bucket, downloads, tmp_path):
    as_dataset(bench)
    bucket.pipe(contents(bench.images, "scans/"))
    for expected in ({"images.csv", "bare.png"}, set()):
        assert bench.run("s3://scans", only="fold=0").complete and downloads() == expected
    for expected in (set(contents(bench.images)), set()):
        with local_folder("s3://scans", tmp_path / "copies") as folder:
            assert contents(folder) == contents(bench.images) and downloads() == expected
    bucket.rm("scans/a.dcm")
    with local_folder("s3://scans", tmp_path / "copies") as folder:
        assert not (folder / "a.dcm").exists()


@pytest.fixture
def web_address(tmp_path):
    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            return super().send_head() if self.headers["Authorization"] else self.send_error(401)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://ann:s3cret@127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("path", ["export.zip?signature=s3cret", "images/"])
def test_credentials_in_a_url_are_used_and_never_kept_or_shown(bench, tmp_path, web_address, calcspot, path):
    shutil.make_archive(tmp_path / "export", "zip", bench.images)
    assert results_of(bench, bench.images, "plain") == results_of(bench, f"{web_address}/{path}", "web")
    assert not any(b"s3cret" in file.read_bytes() for file in bench.out.rglob("*") if file.is_file())
    status, *printed = calcspot("detect", f"{web_address}/no-{path}", "--out", "none")
    assert status == 2 and "not found" in printed[1] and "s3cret" not in "".join(printed)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://KEY:se/cr+et@bucket/a", "s3://bucket/a"),
        ("https://token@host:8443/a@b.zip?sig=x", "https://host:8443/a@b.zip"),
        ("https://host:8443/a@b.zip", "https://host:8443/a@b.zip"),
        ("simplecache::ftp://ann:p@ss?@host/a", "simplecache::ftp://host/a"),
        ("what?/a:b@c.dcm", "what?/a:b@c.dcm"),
    ],
)
def test_a_place_is_shown_without_credentials(url, shown):
    assert without_credentials(url) == shown
