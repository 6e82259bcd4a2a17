"""The command line, on small made-up data."""

import re
import sys

import pandas as pd
import pytest

import dynucb
from dynucb.cli import main
from tests.datasets.conftest import cache  # noqa: F401 (Downloads go to a closed local port.)
from tests.datasets.samples import delicious_tables, lastfm_tables, write

SMALL = ["--seeds", "2", "--rounds", "200"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = lastfm_tables()
    tables["user_artists.dat"] += [[2 + i % 20, 1000 + i, 1] for i in range(100)]
    write(tmp_path / "data" / "lastfm", tables)
    write(tmp_path / "data" / "delicious", delicious_tables())
    return ["--data", "data"]


def test_the_demo_shows_a_bandit_pulling_away_from_a_uniform_choice(capsys):
    assert main(["demo"]) == 0
    out = capsys.readouterr().out
    lines = re.findall(r"^ +[\d,]+ +([\d.]+)% +([\d.]+)%  #+$", out, re.MULTILINE)
    uniform, learned = ([float(line[i]) for line in lines] for i in (0, 1))
    assert learned[-1] > 1.2 * learned[0]
    assert learned[-1] > 1.8 * uniform[-1]
    assert re.findall(r"\d+ +\d+ +([a-z]+) *$", out, re.M) == ["app", "lunch", "newsletter", "sale"]


def test_the_demo_of_the_papers_prints_rewards_and_speeds(capsys):
    assert main(["demo", "--papers"]) == 0
    out = capsys.readouterr().out
    rows = re.findall(r"^ (\S.*?)  +([\d,]+)  +[\d,]+ *$", out, re.MULTILINE)
    rewards = {name: int(reward.replace(",", "")) for name, reward in rows}
    assert rewards["DynUCB"] > rewards["LinUCB, a model per user"] > 5000
    assert rewards["LinUCB"] > 8000 > 2000 > max(rewards["Uniform"], rewards["Popularity"])


def test_reproduce_prints_and_writes_both_papers(data, tmp_path, capsys):
    assert main(["reproduce", *data, *SMALL]) == 0
    printed = capsys.readouterr().out
    assert all(
        name in printed for name in ["LinUCB-SIN", "CLUB", "GOB.Lin", "Delicious", "EG-greedy"]
    )
    assert printed.count("Uniform") == printed.count("Popularity") == 3

    runs = pd.read_csv("results/lastfm-runs.csv")
    assert len(runs) == 2 * (6 + 2 * 9)
    rounds = dynucb.datasets.lastfm("data").rounds(200, seed=1)
    policy = dynucb.LinUCB(25, per="user", alpha=2.3581015157406195, seed=1)
    (reward,) = runs.query("policy == 'LinUCB-IND' and seed == 1")["reward"]
    assert reward == pytest.approx(dynucb.simulate(policy, rounds).rewards.sum())
    sizes = pd.read_csv("results/lastfm-clusters.csv").query("policy == 'CLUB' and seed == 0")
    assert sizes["users"].sum() == 20
    assert pd.read_csv("results/clicks-curves.csv")["rate"].between(0, 1).all()
    for name in "lastfm-sweep", "delicious-curves", "delicious-clusters-mean", "clicks-rates":
        assert (tmp_path / "results" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (tmp_path / "results" / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_without_matplotlib_it_writes_csv_and_says_so(data, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["reproduce", "LastFM", *data, "--out", "a/b", "--seeds=1", "--rounds=5"]) == 0
    assert {file.suffix for file in (tmp_path / "a" / "b").iterdir()} == {".csv"}
    out, err = capsys.readouterr()
    assert "install Matplotlib" in err
    assert "nan" not in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lastfm", "--data", "nowhere"], "nowhere does not exist"),
        (["delicious", "--data", "data/lastfm"], "holds no user_taggedbookmarks.dat"),
        (["lastfm"], "--data"),
        (["shuttle"], "--data"),
        (["lastfm", "--data", "data", "--out", "data/lastfm/tags.dat"], "cannot write"),
    ],
)
def test_a_failure_is_one_message_and_writes_nothing(arguments, message, data, tmp_path, capsys):
    assert main(["reproduce", *arguments, *SMALL]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("arguments", [["netflix"], ["--seeds", "0"], ["--rounds", "1e3"]])
def test_wrong_use_exits_with_2(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(["reproduce", *arguments])


def test_no_command_prints_the_help(capsys):
    assert main([]) == 0
    assert "reproduce" in capsys.readouterr().out
