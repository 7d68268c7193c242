import os
from pathlib import Path

import pytest

from calcspot import InputError
from calcspot.sources.inputs import list_inputs
from calcspot.storage.results import Result, write_result


@pytest.fixture
def tree(tmp_path, monkeypatch):
    for name in ("a/x.dcm", "a/deep/y", "b/x.dcm"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def names(*paths, **options):
    return [source.name for source in list_inputs(map(Path, paths), **options)]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["a"], ["deep/y", "x.dcm"]),
        (["a/x.dcm"], ["x.dcm"]),
        (["a/x.dcm", "b/x.dcm"], ["a/x.dcm", "b/x.dcm"]),
        (["a/deep", "b/../b"], ["a/deep/y", "b/x.dcm"]),
        (["a", "a/x.dcm", "a/deep/.."], ["deep/y", "x.dcm"]),
    ],
)
def test_names_count_from_the_common_parent(tree, paths, expected):
    assert names(*paths) == expected


@pytest.mark.parametrize("paths", [["b", "b/x.dcm"], ["b/x.dcm", "b"]])
def test_a_file_that_was_named_is_not_one_to_skip(tree, paths):
    assert [source.found for source in list_inputs(map(Path, paths))] == [False]


def test_links_are_followed_but_not_round_in_circles(tree):
    (tree / "b/linked").symlink_to(tree / "a/deep")
    (tree / "b/circle").symlink_to(tree / "b")
    (tree / "b/itself").symlink_to(tree / "b/itself")
    (tree / "b/broken.dcm").symlink_to(tree / "nowhere")
    os.mkfifo(tree / "b/pipe")
    assert names("b") == ["broken.dcm", "itself", "linked/y", "x.dcm"]


def test_the_excluded_folder_and_earlier_runs_pictures_are_left_out(tree):
    write_result(tree / "b/x.dcm.json", Result("x.dcm", "failed"))
    (tree / "b/own.json").write_text('{"site": 1}')
    for name in ("x.dcm.png", "x.dcm.mask.png", "own.png"):
        (tree / "b" / name).touch()
    assert names(".", exclude=Path("a")) == ["b/own.json", "b/own.png", "b/x.dcm", "b/x.dcm.json"]


def test_a_dataset_lists_its_own_images_with_their_spacing(tree):
    (tree / "a/images.csv").write_text("image,patient,spacing_mm,fold\nx.dcm,p1,0.07,0\ngone.png,p2,,1\n")
    assert names("a", "b") == ["a/gone.png", "a/x.dcm", "b/x.dcm"]
    (source,) = list_inputs([Path("a")], only="fold=0")
    assert (source.path, source.spacing_mm, source.columns["patient"]) == (tree / "a/x.dcm", 0.07, "p1")


def test_a_missing_path_and_only_without_a_dataset_are_wrong_calls(tree):
    with pytest.raises(InputError, match="c: no such file"):
        names("a", "c")
    with pytest.raises(InputError, match="--only"):
        names("a", only="fold=0")
