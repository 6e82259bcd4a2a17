"""Vowpal Wabbit's logs. Where it is installed, its own parser reads the same examples."""

import json

import numpy as np
import pytest

import dynucb
from dynucb.cli import main
from dynucb.logs import Dialect, Log, Roles, read_items
from tests.logs.samples import saved

CB = """\
2:-1:0.25 | new age:31 |Place:2 km:1.5 km:0.5 |Place city=Oslo
1:0.5:0.5 'second | age:-4e1 |Place city:Rome
1 3:0:0.5 4 third|Place km:7 city=Oslo
| new
"""
ADF = """\
shared |User name=Tom age:31
|Action topic=news words:9
0:-1:0.75 |Action topic=sport words:2


shared |User name=Ann
|Action topic=sport words:2
|Action topic=news words:9

0:0.5:0.2 food|Action topic=food
|Action  topic=news words:9
"""
NEWS, SPORT = "Action topic=news words:9", "Action topic=sport words:2"


def event(index, cost, chance, user, *topics, **more):
    order = [index + 1, *(i + 1 for i in range(len(topics)) if i != index)]
    actions = [{"_tag": topic, "Item": {"topic": topic, "size": len(topic)}} for topic in topics]
    return {
        "_label_cost": cost,
        "_label_probability": chance,
        "_label_Action": index + 1,
        "_labelIndex": index,
        "Timestamp": "2024-01-31T10:00:00.0000000Z",
        "Version": "1",
        "EventId": f"e{cost}",
        "a": order,
        "c": {"User": user, "_note": 5, "_multi": actions},
        "p": [chance] + [(1 - chance) / (len(topics) - 1)] * (len(topics) - 1),
    } | more


EVENTS = [
    event(1, -1, 0.75, {"name": "Tom", "age": 31}, "news", "sport"),
    event(0, 0, 0.5, {"name": "Ann"}, "news", "sport", _skipLearn=True),
    event(2, 0.5, 0.2, [{"name": "Ann"}, {"_text": "so keen"}], "sport", "news", "food"),
]
DSJSON = "".join(json.dumps(each) + "\n" for each in EVENTS)


def read(text, format):
    log = Log(saved(text, "log.txt"), Roles(None, None), Dialect(format=format), False)
    rows, arms = log.load(log.values(None)), np.array(log.arms)
    offers = [arms[offered].tolist() for offered in rows.on_offer(len(arms))]
    columns = arms[rows.arms].tolist(), rows.rewards.tolist(), rows.propensities.tolist(), offers
    return log, list(zip(*columns, strict=True)), {k: v.tolist() for k, v in rows.values.items()}


def test_cb():
    log, outcomes, features = read(CB, "vw")
    every = ["1", "2", "3", "4"]
    assert outcomes == [
        ("2", 1, 0.25, every),
        ("1", -0.5, 0.5, every),
        ("3", 0, 0.5, ["1", "3", "4"]),
    ]
    assert features == {
        "words": [["new"], [], []],
        "age": [31, -40, 0],
        "Place.km": [4, 0, 7],
        "Place.city": ["Oslo", "Rome", "Oslo"],
    }
    assert log.notes == ["log.txt has 1 example(s) without a label to learn from."]


def test_blank_lines_do_not_make_cb_into_cb_adf():
    assert read(CB.replace("\n", "\r\n\r\n"), "vw")[1:] == read(CB, "vw")[1:]


def test_cb_adf():
    log, outcomes, features = read(ADF, "vw")
    assert outcomes == [(SPORT, 1, 0.75, [NEWS, SPORT]), ("food", -0.5, 0.2, [NEWS, "food"])]
    assert features == {"User.name": ["Tom", ""], "User.age": [31, 0]}
    items = {k: v.tolist() for k, v in read_items(None, None, log).values(raw=True).items()}
    assert items == {"Action.topic": ["news", "sport", "food"], "Action.words": [9, 2, 0]}


def test_copies_of_an_action_are_arms_of_their_own():
    assert read("shared | a\n| x\n0:0:0.25 | x\n|", "vw")[1] == [
        ("x #2", 0, 0.25, ["#1", "x", "x #2"])
    ]
    twice = json.dumps(event(0, -1, 0.5, {}, "news", "news"))
    assert read(twice, "dsjson")[1] == [("news", 1, 0.5, ["news", "news #2"])]


def test_digits_after_an_equals_sign_or_in_quotes_are_a_category():
    assert read("1:0:0.5 | zip=12 km:3\n2:0:0.5 | zip=7", "vw")[2] == {
        "zip": ["12", "7"],
        "km": [3, 0],
    }
    quoted = json.dumps(event(0, -1, 0.5, {"zip": "12"}, "news", "food"))
    assert read(quoted, "dsjson")[2] == {"User.zip": ["12"]}


def test_dsjson():
    log, outcomes, features = read(DSJSON + '{"RewardValue": 1, "EventId": "x"}\n', "dsjson")
    assert outcomes == [
        ("sport", 1, 0.75, ["news", "sport"]),
        ("food", -0.5, 0.2, ["food", "news", "sport"]),
    ]
    assert features == {
        "User.name": ["Tom", "Ann"],
        "User.age": [31, 0],
        "User": [[], ["so", "keen"]],
    }
    assert "has 2 example(s) without a label" in log.notes[0]


@pytest.mark.parametrize(
    ("text", "format", "fault"),
    [
        ("1:0:0.5 | a\n1:0 | b", "vw", "row 2 .* action:cost:probability"),
        ("1:0:0.5 | a\n1:x:0.5 | b", "vw", "row 2 .* 'x'"),
        ("1:0:0.5 | a\n1:0:0 | b", "vw", "row 2 .* a propensity must be above 0"),
        ("shared | a\n0:0:0.5 | x\n0:0:0.5 | y", "vw", "row 1 .* one label"),
        ("| a\n| b", "vw", "no rows"),
        (json.dumps(EVENTS[0] | {"_labelIndex": -1}), "dsjson", "row 1 .* no example"),
    ],
)
def test_a_bad_example(text, format, fault):
    with pytest.raises(ValueError, match=fault):
        read(text, format)


def simulated(size=1500):
    """Tom likes sport, and Ann news."""
    random, topics = np.random.default_rng(0), ["news", "sport", "food"]
    for name, shown in zip(
        random.choice(["Tom", "Ann"], size), random.integers(3, size=size), strict=True
    ):
        cost = -int(random.random() < (0.6 if shown == (name == "Tom") else 0.1))
        yield f"shared |User name={name}\n"
        for i, topic in enumerate(topics):
            yield f"0:{cost}:0.333333 " * int(i == shown) + f"'{topic} |Action topic={topic}\n"
        yield "\n"


@pytest.mark.parametrize("name", ["linucb", "linucb:per=none"])
def test_no_column_needs_naming(name, capsys):
    saved("".join(simulated()), "log.vw")
    assert main(["fit", "log.vw", "--policy", name, "--out", "p.npz"]) == 0
    assert dynucb.load("p.npz").select({"User.name": "Tom"}).arm == "sport"
    capsys.readouterr()
    assert main(["evaluate", "log.vw", "--policy", name, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["rows"], found["warnings"]) == (1500, [])
    assert found["policies"][name]["dr"]["value"] == pytest.approx(0.57, abs=0.05)


@pytest.mark.parametrize(
    ("text", "format", "flags"),
    [(CB, "vw", "--cb 4"), (ADF, "vw", "--cb_adf"), (DSJSON, "dsjson", "--cb_adf --dsjson")],
    ids=["cb", "cb_adf", "dsjson"],
)
def test_its_own_parser_reads_the_same(text, format, flags):
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    workspace = vowpalwabbit.Workspace(f"{flags} --quiet --noconstant")
    (_, outcomes, features), theirs = read(text, format), []
    for piece in filter(str.strip, text.split("\n\n" if flags == "--cb_adf" else "\n")):
        if "_skipLearn" in piece:  # Its command skips these, but its parser for Python does not.
            continue
        parsed = workspace.parse(piece.strip("\n"))
        examples = parsed if isinstance(parsed, list) else [parsed]
        labels = [
            example.get_label(vowpalwabbit.LabelType.CONTEXTUAL_BANDIT).costs
            for example in examples
        ]
        has_context = not isinstance(parsed, list) or any(c.probability < 0 for c in labels[0])
        total = sum(value for _, value in examples[0].iter_features()) if has_context else 0
        count = len(examples) - has_context if isinstance(parsed, list) else len(labels[0])
        costs = [cost for label in labels for cost in label if cost.probability > 0]
        theirs += [(-cost.cost, cost.probability, count, total) for cost in costs]
    ours = []
    for i, (_, reward, chance, offered) in enumerate(outcomes):
        cells = [column[i] for column in features.values()]
        total = sum(
            c if isinstance(c, float) else len(c) if isinstance(c, list) else bool(c) for c in cells
        )
        ours.append((reward, chance, 1 if len(offered) == 4 else len(offered), total))
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
