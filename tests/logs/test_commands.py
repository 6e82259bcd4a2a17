"""The commands fit, evaluate and inspect."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dynucb
from dynucb.cli import main
from dynucb.cli._terminal import print_table
from dynucb.logs._recipes import RECIPES
from tests.logs.samples import FEATURES, as_text, changed, sample, saved, with_cell
from tests.shared_data import data_or_skip

COLUMNS = ["--arm", "arm", "--reward", "click", "--propensity", "p"]
ALL = [*COLUMNS, "--user", "user", "--features", *FEATURES]
BOTH = ["--policy", "uniform", "--policy", "linucb"]


@pytest.fixture(autouse=True)
def _log(_scratch_folder):
    saved(sample())


def printed_json(capsys):
    out, err = capsys.readouterr()
    return json.loads(out, parse_constant=pytest.fail), err


@pytest.mark.parametrize("columns", [COLUMNS, ALL], ids=["bare", "all"])
def test_the_fixed_form(columns, capsys):
    assert main(["evaluate", "log.csv", *columns, *BOTH, "--json"]) == 0
    found, err = printed_json(capsys)
    assert (found["rows"], list(found["policies"])) == (120, ["uniform", "linucb"])
    for estimates in found["policies"].values():
        assert list(estimates) == ["ips", "snips", "dr", "replay"]
        assert all(each["low"] <= each["value"] <= each["high"] for each in estimates.values())
    ips = np.mean([int(row[-2]) / float(row[-1]) / 3 for row in sample()[1:]])
    assert found["policies"]["uniform"]["ips"]["value"] == pytest.approx(ips, rel=1e-12)
    assert err.splitlines() == [f"warning: {note}" for note in found["warnings"]] != []


def test_the_fixed_form_on_open_bandit(capsys):
    columns = ["--arm", "item_id", "--reward", "click", "--propensity", "propensity_score"]
    features = ["--features", "user_feature_0", "user_feature_3", "user-item_affinity_7"]
    log = str(data_or_skip("open-bandit") / "random.csv")
    assert main(["evaluate", log, *columns, *features, *BOTH, "--json"]) == 0
    found, err = printed_json(capsys)
    assert found["policies"]["uniform"]["snips"]["value"] == pytest.approx(0.0038)
    assert "Too few clicks: the log has 38" in err


def test_the_table_and_the_figure(capsys):
    arguments = ["evaluate", "log.csv", *ALL, "--reward-model", "boosting", "--plot"]
    assert main(arguments) == 0
    out = capsys.readouterr().out
    assert all(text in out for text in ["logged", "uniform", "linucb", "Replay", "Cannot tell"])
    assert Path("evaluation.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", RECIPES)
def test_fit_then_inspect_then_evaluate(name, capsys):
    assert main(["fit", "log.csv", *ALL, "--policy", name, "--out", "$x^$.npz"]) == 0
    assert "120 rows" in capsys.readouterr().out
    assert main(["inspect", "$x^$.npz", "--json"]) == 0
    found, _ = printed_json(capsys)
    assert (found["rows"], found["arms"], found["columns"]) == (120, 3, FEATURES)
    assert sum(group["rows"] for group in found["groups"]) == 120

    saved(sample()[:1] + sample(240)[121:], "later.csv")
    assert main(["evaluate", "later.csv", *COLUMNS, "--policy", "$x^$.npz", "--json"]) == 0
    found, err = printed_json(capsys)
    assert list(found["policies"]) == ["$x^$.npz"]
    assert "was fitted to rows" not in err


def test_inspect_tells_what_sets_each_cluster_apart(capsys):
    random = np.random.default_rng(0)
    users, arms = random.integers(30, size=3000), random.integers(2, size=3000)
    clicks = (arms == (users < 10)).astype(int)
    rows = zip(users, np.array(["tea", "$\\x$\x1b"])[arms], clicks, strict=True)
    saved([["user", "arm", "click"], *rows])
    options = ["--user", "user", "--policy", "dynucb:n_clusters=2", "--out", "p.npz"]
    assert main(["fit", "log.csv", *COLUMNS[:4], *options, "--plot", "p.pdf"]) == 0
    assert Path("p.pdf").read_bytes().startswith(b"%PDF")
    capsys.readouterr()
    main(["inspect", "p.npz", "--json"])
    groups = printed_json(capsys)[0]["groups"]
    assert [(g["users"], round(g["apart"]["arm=tea"], 1)) for g in groups] == [
        (20, 0.5),
        (10, -0.5),
    ]
    main(["inspect", "p.npz"])
    out = capsys.readouterr().out
    assert "n_clusters=2" in out
    assert r"$\x$\x1b" in out


def test_inspect_takes_any_saved_policy(capsys):
    dynucb.LinUCB(2).learn([[0, 1]], [3]).save("shared.npz")
    dynucb.DynUCB(2).save("new.npz")
    assert main(["inspect", "shared.npz"]) == main(["inspect", "new.npz"]) == 0
    out = capsys.readouterr().out
    assert "feature 1 (+1.5)" in out
    assert "learned nothing" in out


def test_the_flags_for_files(capsys):
    main(["evaluate", "log.csv", *ALL, "--json"])
    clean = capsys.readouterr().out
    rows = changed(sample(), p=lambda p: p.replace(".", ","), income=lambda x: x.replace(".", ","))
    saved(as_text(rows, delimiter="\t").encode("utf-16"))
    flags = ["--delimiter", "tab", "--encoding", "utf-16", "--decimal", ","]
    main(["evaluate", "log.csv", *ALL, *flags, "--json"])
    assert capsys.readouterr().out == clean != ""


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["fit", "bad.csv", *ALL, "--out", "p.npz"], "column 'p' in row 121"),
        (["fit", "log.csv", *ALL, "--out", "log.csv"], "would overwrite log.csv"),
        (["fit", "log.csv", *ALL, "--out", "no/p.npz"], "cannot write to no/p.npz"),
        (["fit", "log.csv", *ALL, "--out", "."], "is a folder"),
        (["fit", "log.csv", *ALL, "--out", "p.npz", "--plot"], "needs Matplotlib"),
        (["evaluate", "bad.csv", *ALL, "--json"], "column 'p' in row 121"),
        (["evaluate", "log.csv", *ALL, "--policy", "linucd"], "The names are uniform, linucb"),
        (["evaluate", "log.csv", *COLUMNS, "--policy", "auto"], "--user"),
        (["inspect", "log.csv"], "not a policy that dynucb saved"),
    ],
)
def test_a_failure_is_one_message_and_writes_nothing(arguments, fault, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    saved(with_cell(sample(), 121, "p", "2"), "bad.csv")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert main(arguments) == 1
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)
    assert fault in err
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


@pytest.mark.parametrize(
    "extra", [[], ["--reward", "click", "--plot", "a.doc"], ["--reward", "click", "--seed", "-1"]]
)
def test_wrong_use_exits_with_2(extra):
    with pytest.raises(SystemExit, match="2"):
        main(["evaluate", "log.csv", *COLUMNS[:2], *extra])


@pytest.mark.parametrize("command", ["fit", "evaluate", "inspect"])
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert "--plot" in capsys.readouterr().out


def test_an_ascii_stream_takes_any_character(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    main([])
    print_table("Rewards", ["Arm", "Mean"], [("café", "1 ± 2")])
    assert rb"caf\xe9" in sys.stdout.buffer.getvalue()


def test_serving_loads_no_reader_and_no_scikit_learn():
    main(["fit", "log.csv", *ALL, "--out", "p.npz"])
    program = (
        "import sys, dynucb;"
        "dynucb.load('p.npz').select({'city': 'Oslo', 'income': 1, 'member': 1});"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"pyarrow", "pandas", "rich", "sklearn"} & set(loaded)


def test_a_fit_with_nothing_to_draw_is_no_failure(capsys):
    saved(changed(sample(), click=lambda _: "0"))
    assert main(["fit", "log.csv", *COLUMNS, "--out", "p.npz", "--plot"]) == 0
    assert "nothing to draw" in capsys.readouterr().err
