"""The commands of the Open Bandit tutorial run, and print the figures that it quotes."""

import re
import shlex
from pathlib import Path

from dynucb.cli import main
from tests.shared_data import data_or_skip

PAGE = (Path(__file__).parents[2] / "docs/examples/open-bandit.md").read_text(encoding="utf-8")


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    for name in "random.csv", "bts.csv":
        (tmp_path / name).symlink_to(data_or_skip("open-bandit") / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL):
        for command in block.replace("\\\n", " ").splitlines():
            assert main(shlex.split(command)[1:]) == 0
    out = capsys.readouterr().out
    printed = re.findall(r"(\S+) +(?:Mean|Doubly robust) +(\S+) +(\S+ to \S+) +(\S+)", out)
    quoted = re.findall(r"\| (\S+) \| (0\.\d+) \| (\S+ to \S+) \| (\S+) \|", PAGE)
    assert len(quoted) == 5
    assert set(quoted) <= set(printed)
    assert not re.search(r" (More|Less) ", out)
