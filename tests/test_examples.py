"""The scripts of docs/examples run, and earn what their pages say."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from dynucb.cli import main
from tests.shared_data import data_or_skip

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run_script(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert Path(f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return [float(share) for share in re.findall(r"([\d.]+)%", capsys.readouterr().out)]

    return run_script


def test_the_banners_earn_more_and_the_report_says_so(run, capsys):
    bandit, uniform = run("banners")
    assert bandit > 1.4 * uniform
    assert main(["report", "banners"]) == 0
    assert "earns more than a uniform choice" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="an earlier run"):
        run("banners")


def test_the_artists_beat_the_charts(run):
    shares = run("artists", data_or_skip("hetrec2011-lastfm-2k"))
    quoted = re.findall(r"\| ([\d.]+)% \|", (EXAMPLES / "artists.md").read_text())
    assert shares[1:] == [float(share) for share in quoted[1:]]
    assert shares[0] > 1.2 * shares[1]
