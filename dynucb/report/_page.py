"""The page. It has no script and loads nothing, and its policy header forbids both."""

import os
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from dynucb.evaluation import Gain
from dynucb.journal import State, current_policy, learner_of, reading
from dynucb.logs import restore_encoded
from dynucb.notices import Markup, html_table, shortened, tag
from dynucb.policies import Recommender, arms_of
from dynucb.report._charts import COLOURS, OTHERS, Timeline, duration, moment, swatch
from dynucb.report._drivers import drivers_of
from dynucb.report._findings import figures, gain_of, verdict, warnings_of
from dynucb.report._tally import Tally

_ARMS, _NOTES = 20, 30  # that are listed
_SLIGHT = 0.03  # of the mean reward. A smaller part is no driver.
_HEAD = Markup("""<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --faint: #8883; --grey: light-dark(#5f6368, #aab) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin: .2rem 0 1rem; line-height: 1.25 }
h2 { font-size: 1.1rem; margin: 2.2rem 0 .3rem }
p, li, td { overflow-wrap: anywhere }
.aside, th, dt { color: var(--grey); font-weight: normal; margin: .2rem 0 }
dl { display: flex; flex-wrap: wrap; gap: .6rem 2.5rem }
dd { margin: 0; font-size: 1.4rem }
.warnings { border-left: 4px solid #e69f00; background: #e69f0018; padding: .6rem 1rem .6rem 2rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
td, th { padding: .35rem .5rem; border-bottom: 1px solid var(--faint); vertical-align: top }
td:first-child { min-width: 5rem }
td[style$=right] { white-space: nowrap }
i { display: inline-block; width: .7em; height: .7em; margin-right: .4em; border-radius: 2px }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.2rem; margin: 0 }
svg { width: 100%; font-size: 12px }
svg text { fill: var(--grey) }
svg line { stroke: var(--faint) }
polyline { stroke-width: 2 }
</style>""")


def report_page(folder: str | os.PathLike[str]) -> tuple[str, str]:
    """The page, and its verdict. The folder may be in use, and is not changed."""
    with reading(folder) as database:
        tally = Tally(database, now := time.time())
        policy = current_policy(database, restore_encoded)
        notes = database.run(f"SELECT time, text FROM notes ORDER BY event DESC LIMIT {_NOTES}")
        name, settings = database.folder.name, database.settings()
        latest = database.run("SELECT state FROM decisions ORDER BY number DESC LIMIT 1")
        settings["is_holding"] = settings.get("hold") == 1 or latest == [(State.HOLDING,)]
    gain, learner = gain_of(tally), learner_of(policy)
    noun = "item" if isinstance(learner, Recommender) else "arm"
    count = len(arms_of(policy)) or len(tally.arms)
    subject = f"{name} · {type(learner).__name__} with {count:,} {noun}{'s' * (count != 1)}"
    headline = verdict(gain) if tally.n_decisions else "There are no decisions yet."
    body = [
        _aside(f"{subject} · {moment(now)}. All times are UTC."),
        tag("h1", headline),
        _counts(tally, learner.n_updates),
    ]
    if warnings := list(warnings_of(tally, gain, settings.get("hold") == 0, now)):
        body.append(tag("ul", *(tag("li", text) for text in warnings), class_="warnings"))
    if len(tally.arms):
        body += [*_gain(tally, gain), *_history(tally, noun), *_arms(tally, policy, noun)]
    body += [*_waiting(tally, settings, now), *_changes(notes)]
    head = tag("head", _HEAD, tag("title", f"{name}: dynucb report"))
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', *body), lang='en')}\n", headline


def _aside(text: str) -> Markup:
    return tag("p", text, class_="aside")


def _counts(tally: Tally, learned: int) -> Markup:
    counts = {
        "Decisions": tally.n_decisions,
        "Rewarded": tally.n_finished - tally.n_timed_out,
        "Timed out": tally.n_timed_out,
        "Pending": tally.n_pending,
        "Rows learned": learned,
    }
    return tag("dl", *(tag("div", tag("dt", k), tag("dd", f"{n:,}")) for k, n in counts.items()))


def _gain(tally: Tally, gain: Gain | str) -> Iterator[Markup]:
    yield tag("h2", "Gain over a uniform choice")
    if isinstance(gain, str):
        yield tag("p", gain)
        return
    width = max(gain.difference.high - gain.difference.low, 1e-3 * abs(gain.logged.value))
    rows = [
        ("This policy, as logged", *figures(gain.logged, width)),
        ("A uniform choice, estimated", *figures(gain.uniform, width)),
        ("Gain", *figures(gain.difference, width, "+")),
    ]
    unit = "first slot" if tally.has_slates else "decision"
    yield html_table("", ["", f"Reward per {unit}", "95% interval"], rows)
    yield _aside(
        f"From {len(tally.weights):,} decisions. For a uniform choice, each counts by how much "
        "likelier its arm would have been."
    )


def _history(tally: Tally, noun: str) -> Iterator[Markup]:
    timeline = Timeline(tally)
    yield tag("h2", f"Traffic by {noun}")
    yield _aside(f"How often each was shown. A bar is {duration(timeline.step)}.")
    yield timeline.traffic()
    if not np.isnan(tally.rewards).all():
        yield tag("h2", "Reward over time")
        yield _aside(
            f"The mean for each {noun} shown, with its margin of error. It ends where decisions "
            "are still pending."
        )
        yield timeline.reward()


def _arms(tally: Tally, policy: Any, noun: str) -> Iterator[Markup]:
    is_known, size, rows = ~np.isnan(tally.rewards), len(tally.arms), []
    shown, known = np.bincount(tally.codes), np.bincount(tally.codes, is_known, size)
    earned = np.bincount(tally.codes[is_known], tally.rewards[is_known], size)
    least = _SLIGHT * np.abs(earned).sum() / max(known.sum(), 1)
    for rank, code in enumerate(tally.order[:_ARMS].tolist()):
        arm, colour = tally.arms[code], COLOURS[rank] if rank < len(COLOURS) else OTHERS
        rows.append(
            (
                tag("span", swatch(colour), tag("bdi", shortened(arm, 60))),
                drivers_of(policy, arm, tally.recent, least),
                f"{shown[code]:,}",
                f"{shown[code] / shown.sum():.1%}",
                f"{earned[code] / known[code]:,.3f}" if known[code] else "",
            )
        )
    yield tag("h2", f"What drives each {noun}")
    scope = f"The {_ARMS} most shown of {size:,}. " * (size > _ARMS)
    yield _aside(
        f"{scope}Where the policy expects more of it, and by about how much. Mean rewards cannot "
        f"be compared, since each {noun} goes to other visitors."
    )
    header = [noun.title(), "Drivers", "Shown", "Share", "Mean reward"]
    yield html_table("", header, rows, texts=2)


def _waiting(tally: Tally, settings: dict[str, Any], now: float) -> Iterator[Markup]:
    yield tag("h2", "Pending and timed-out decisions")
    sentences = [f"{tally.n_pending:,} pending."]
    if tally.n_pending:
        sentences.append(f"The oldest has waited {duration(now - tally.oldest_pending)}.")
    if finished := tally.n_finished:
        share = tally.n_timed_out / finished
        sentences.append(f"{tally.n_timed_out:,} timed out, or {share:.1%}, and count as 0.")
    if "timeout" in settings:
        sentences.append(f"The time-out is {duration(settings['timeout'])}.")
    if settings.get("is_holding"):
        sentences.append("Rewards are held until then.")
    yield tag("p", " ".join(sentences))


def _changes(notes: list[Any]) -> Iterator[Markup]:
    yield tag("h2", "Changes")
    if notes:
        yield _aside("Those that the policy noticed, and those made to it. The latest is first.")
        yield html_table("", [], [(moment(when), text) for when, text in notes], texts=2)
    else:
        yield tag("p", "The policy has noticed no change in the world, and none was made to it.")
