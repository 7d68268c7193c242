import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from helpers.archive_bench import in_process_bench
from helpers.dicom_files import plain_breast, write_dicom

from calcspot import InputError, load_model
from calcspot.results import store as result_store
from calcspot.results.settings import Settings
from calcspot.results.store import ResultStore
from calcspot.sources.inputs import Input
from calcspot.storage.results import read_result, result_to_dict
from calcspot.workflows.detect import analyse

RELEASED = Path(__file__).parents[1] / "released/0.1.0/results"


@pytest.fixture
def bench(tmp_path, monkeypatch):
    return in_process_bench(tmp_path, monkeypatch)


def source_of(bench, name):
    return Input(name, str(bench.images / name))


@pytest.mark.parametrize("indexed", [True, False])
def test_a_result_holds_until_its_image_or_settings_change(bench, indexed):
    bench.run(formats=["json"])
    if not indexed:
        shutil.rmtree(bench.out / ".calcspot")
    source, settings = source_of(bench, "a.dcm"), Settings(load_model())
    with ResultStore(bench.out, replace(settings, spacing_mm=0.2, threshold=0.01)) as store:
        assert store.result(source).findings.threshold == store.summary(source).findings.threshold == 0.01
    with (
        ResultStore(bench.out, replace(settings, force_spacing_mm=0.2)) as store,
        pytest.raises(InputError, match="spacing"),
    ):
        store.summary(source)
    with ResultStore(bench.out) as store:
        stamp = store.stamp(source)
        assert store.summary(source).counts == store.result(source).counts
        brief, missing = store.indexed_summaries([source, source_of(bench, "other.dcm")])
        assert (brief and brief.counts, missing) == (store.result(source).counts if indexed else None, None)
        write_dicom(source.path, plain_breast(seed=5))
        assert store.stamp(source) != stamp
        with pytest.raises(InputError, match="has changed"):
            store.summary(source)
        with pytest.raises(InputError, match="nothing for this image"):
            store.summary(source_of(bench, "other.dcm"))


def test_a_stored_refusal_holds_only_for_the_options_that_gave_it(bench):
    bench.add_png("bare.png")
    source, settings = source_of(bench, "bare.png"), Settings(load_model())
    ResultStore(bench.out).write(analyse(source, settings.model))
    assert ResultStore(bench.out, settings).result(source).code == "no_spacing"
    with pytest.raises(InputError, match="spacing"):
        ResultStore(bench.out, replace(settings, spacing_mm=0.1)).result(source)


def test_the_index_stands_in_for_result_files_until_one_is_edited(bench, monkeypatch):
    bench.run(formats=["json"])
    (bench.out / "a.dcm.json").write_text("{")
    opened = []
    monkeypatch.setattr(result_store, "read_result", lambda path: opened.append(path.name) or read_result(path))
    with ResultStore(bench.out) as store:
        statuses = {Path(path).name: summary.status for path, summary in store.summaries().items()}
    assert (statuses, opened) == ({"a.dcm.json": "failed", "b.json": "analysed"}, ["a.dcm.json"])


def test_every_value_in_the_first_releases_results_is_read():
    with ResultStore(RELEASED) as store:
        paths = sorted(store.summaries())
    assert len(paths) == 3
    for path in map(Path, paths):
        again = json.loads(json.dumps(result_to_dict(read_result(path))))
        assert json.loads(path.read_text()).items() <= again.items()


def test_a_results_folder_of_the_first_release_keeps_its_rows_and_reports_when_it_is_added_to(bench):
    shutil.copytree(RELEASED, bench.out)
    assert bench.run(formats=["sr"]).complete and bench.analysed == 2
    for name in ("summary.csv", "clusters.csv", "breasts.csv", "studies.csv"):
        old, new = (pd.read_csv(folder / name, dtype=str, keep_default_na=False) for folder in (RELEASED, bench.out))
        assert list(new.columns[: len(old.columns)]) == list(old.columns)
        if name == "studies.csv":  # a breast with only a synthetic view now counts as not examined
            old.loc[old.study_uid == "1.2.3", "status"] = "partly analysed"
        assert len(old.merge(new)) == len(old)
    assert sum(row["image"] == "p1/lcc.dcm" for row in bench.table("calcifications.csv")) == 104
    assert sum(row["study_uid"] == "1.2.3" for row in bench.table("lesions.csv")) == 1
    assert len(list(bench.out.glob("dicom-reports/1.2.4-*/sr.dcm"))) == 1
    assert bench.run(formats=["sr"]).reused == 2


def test_a_released_result_that_was_lost_is_in_the_tables_as_failed(bench):
    shutil.copytree(RELEASED, bench.out)
    (bench.out / "p1/lcc.dcm.json").write_text("{")
    bench.run(formats=["json"])
    assert [(row["status"], row["patient_id"]) for row in bench.table() if row["image"] == "p1/lcc.dcm"] == [
        ("failed", "P1")
    ]
