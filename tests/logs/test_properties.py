"""Whatever is written is read back."""

import csv
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dynucb.logs._batches import Dialect
from dynucb.logs._log import Log
from dynucb.logs._numbers import number_of
from dynucb.logs._roles import Roles
from dynucb.logs._text import text_of
from dynucb.logs._times import seconds_of
from tests.logs.samples import as_text, saved

QUICK = settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
IDS = st.text(st.sampled_from(',;\t|"\r\n 07é=NA\\'), min_size=1).filter(text_of)


@QUICK
@given(
    st.lists(st.tuples(IDS, IDS, st.floats(-1e20, 1e20)), min_size=1, max_size=9),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(".,"),
)
def test_every_row_comes_back(rows, delimiter, quoting, mark):
    cells = [[arm, user, repr(reward).replace(".", mark)] for arm, user, reward in rows]
    dialect = {"delimiter": delimiter, "quoting": quoting, "lineterminator": "\r\n"}
    path = saved(as_text([["Arm", "User", "Reward"], *cells], **dialect))
    log = Log(path, Roles("arm", "reward", user="user"), Dialect(decimal=mark), progress=False)
    read = log.load({})
    found = zip([log.arms[i] for i in read.arms], read.users, read.rewards, strict=True)
    assert list(found) == [(arm.strip(), user.strip(), reward) for arm, user, reward in rows]


@QUICK
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]))
def test_grouped_numbers(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert number_of(text, marks[1]) == cents / 100


@pytest.mark.parametrize("text", ["1,23.4", "1.2.3", "12,34,567", ".", "-", "e5", "%", "0,125"])
def test_what_is_no_number_under_a_point(text):
    with pytest.raises(ValueError, match=r"number|float"):
        number_of(text, ".")


@QUICK
@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%A, %B %d, %Y"]),
    st.sampled_from([" %H:%M:%S", ", %I:%M:%S %p", " %H:%M:%S +00:00"]),
)
def test_times(time, date, clock):
    time = time.replace(microsecond=0, tzinfo=UTC)
    assert seconds_of(time.strftime(date + clock), not date.startswith("%m")) == time.timestamp()
