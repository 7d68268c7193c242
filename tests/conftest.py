import sys
from pathlib import Path

import pytest
from hypothesis import settings

from calcspot.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and the independent scorer, beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real mammograms in ../shared/data")
    return folder


@pytest.fixture
def calcspot(monkeypatch, capsys, tmp_path):
    """Run the command in this process and in `tmp_path`. It gives the exit status, the output and the error output."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["calcspot", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return call
