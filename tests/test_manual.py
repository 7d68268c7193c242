"""The manual's examples run, and its links lead somewhere."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import calcspot
from calcspot.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGHS = [ROOT / "README.md", ROOT / "docs/tutorial.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("calcspot ")]


def run(arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{arguments}\n{done.stdout}\n{done.stderr}"


@pytest.fixture(scope="module")
def with_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    run(["-m", "calcspot", "demo", "--out", "demo"], folder)
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page not in WALKTHROUGHS], ids=lambda page: page.name
)
def test_python_examples_run(page, with_demo, tmp_path):
    shutil.copytree(with_demo / "demo", tmp_path / "demo")
    run(["-c", "\n".join(blocks(page, "python"))], tmp_path)


DOCSTRINGS = [
    docstring
    for name in calcspot.__all__
    for docstring in doctest.DocTestFinder().find(getattr(calcspot, name), name, False, {"calcspot": calcspot})
    if docstring.examples
]


@pytest.mark.parametrize("docstring", DOCSTRINGS, ids=lambda docstring: docstring.name)
def test_docstring_examples_give_what_they_show(docstring, with_demo, tmp_path, monkeypatch):
    shutil.copytree(with_demo / "demo", tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(docstring)
    assert attempted and not failed


@pytest.mark.parametrize("page", WALKTHROUGHS, ids=lambda page: page.name)
def test_the_first_commands_run_and_then_their_examples(page, tmp_path):
    for command in commands(page):
        if command[0] != "review":  # it serves until stopped; the browser tests drive it
            run(["-m", "calcspot", *command], tmp_path)
    assert list(tmp_path.glob("*/lesions.csv"))
    run(["-c", "\n".join(blocks(page, "python"))], tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_every_documented_option_exists(page):
    for name, *words in commands(page):
        known = {option for parameter in get_command(app).commands[name].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
