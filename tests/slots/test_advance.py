"""`advance` moves a cursor only forward, and refuses values that have no sure order."""

import itertools
import shutil
from datetime import UTC, datetime, timedelta, timezone
from email.utils import format_datetime
from graphlib import TopologicalSorter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import holdover
from holdover.model import ordering


@pytest.fixture
def slot(store):
    with holdover.task("job/main") as ctx:
        yield ctx.store.private("cursor", "taskTemplate")


FORWARD = [
    (-1, 0),
    (9, 9.5),
    (2**64, 2**64 + 1),
    ("9", "10"),
    ("-2", "-1"),
    ("+9", "+10"),
    (".5", "1."),
    ("7E+3", "10000"),
    ("9e-3", "1e-2"),
    (f"{10**40}", f"{10**40 + 1}"),
    ("999999999.000200", "1000000000.000100"),
    ("1e99", "2e10"),
    ("0099", "009a"),
    ("20240131", "2024013a"),
    ("20240131a1200", "20240131b1100"),
    ("01dec4", "01dec5"),
    ("17-08", "17-10"),
    ("1.2.3", "1.2.4"),
    ("2024-366", "2024-400"),
    ("logs/2024-01-31/9", "logs/2024-02-01/1"),
    ("2024-01", "2024-01-02"),
    ("2024-W05-3", "2024-02-01"),
    ("20240131", "2024-01-31T01"),
    ("2024-01-31", "2024-01-31 00:00:01"),
    ("2024-01-31T09:00", "2024-01-31 10:00"),
    ("2024-10-27T02:30:00+02:00", "2024-10-27T02:10:00+01:00"),
    ("2024-10-27 02:30:00 +0200", "20241027t011000z"),
    ("2024-10-27 02:30:00 UTC", "2024-10-26 23:01:00-03:30"),
    ("2024-01-01T10:00:00Z", "2024-01-01T10:00:00,5Z"),
    ("2024-01-01T11:00:00.000000001+01", "2024-01-01T10:00:00.000000002Z"),
    ("2016-12-31T23:59:60.5Z", "2016-12-31T24:00:00Z"),
    ("10:30:00+02:00", "09:45:00+00:00"),
    ("Wed, 04 Mar 2026 10:00:00 GMT", "Thu, 05 Mar 2026 09:00:00 GMT"),
    ("Wednesday, 04-Mar-26 10:00:00 GMT", "Thu Mar  5 09:00:00 2026"),
    ("Wed, 4 Mar 2026 10:00:00 +0100 (CET)", "4 Mar 2026 09:30 -0000"),
    ("2026-03-04T14:00:00Z", "Wed, 04 Mar 2026 10:00:00 EST"),
    ([17, 9], [17, 10]),
    (["2026-03-01T10:00:00Z", "9"], ["2026-03-01T11:00:00+01:00", "10"]),
    (["2026-03-01", "zz"], ["2026-03-02", "a"]),
]
UNORDERED = [
    ("2026-03-01T00:00:00", "2026-03-01 18:00:00+00:00"),
    ("2026-03-01", "2026-03-02T00:00:00Z"),
    ("Wed, 04 Mar 2026 10:00:00", "Thu, 05 Mar 2026 09:00:00 GMT"),
    ("Wed, 04 Mar 2026 10:00:00 MSK", "Thu, 05 Mar 2026 09:00:00 GMT"),
    ("Wed, 04 Mar 2026 10:00:00 CET", "Thu, 05 Mar 2026 09:00:00 CET"),
    ("2026-03-01 10:00 CET", "2026-03-01 09:30 GMT"),
    ("2026-03-01T10:00+02:00[EET]", "2026-03-01T09:30+01:00[CET]"),
    ("2026-02-28", "2026-02-30"),
    ("2026-03-01", "abcdefghij"),
    ("2026-03-01", "1772323200"),
    ("10:00", "2026-03-01T10:00"),
    ("12/31/2025", "01/01/2026"),
    ("31.12.25", "01.01.26"),
    ("sales-31-12-2025.csv", "sales-01-01-2026.csv"),
    ("Jan 31, 2026", "Feb 01, 2026"),
    ("31JAN2026", "01FEB2026"),
    ("31 janv. 2026", "01 févr. 2026"),
    ("11:00 AM", "01:00 PM"),
    ("17-9", "17-10"),
    ("1.9.12", "1.10.2"),
    ("a9", "a10"),
    ("7E3", "10000"),
    ("1.5", "0a0"),
    ("2026-03-01T00:00:00Z", "null"),
    ("abcd", "None"),
    ("100", "NaN"),
    (5, "6"),
    (5, True),
    (5, [6]),
    ([1], [1, 2]),
    ([1, "a"], [1, 2]),
]


def test_it_only_moves_forward(slot):
    for early, late in FORWARD:
        slot.delete()
        moved = [slot.advance(value) for value in (early, late, late, early)]
        assert (moved, slot.get()) == ([True, True, False, False], late)


def test_another_spelling_of_the_same_place_is_no_move(slot):
    for pair in [("1000", "1E+3"), ("2026-03-01T10:00:00Z", "2026-03-01T11:00:00.000+01:00")]:
        for old, new in itertools.permutations(pair):
            slot.set(old)
            assert (slot.advance(new), slot.get()) == (False, old)


def test_values_with_no_sure_order_are_refused_both_ways(slot):
    for pair in UNORDERED:
        for old, new in itertools.permutations(pair):
            slot.set(old)
            with pytest.raises(holdover.InputError, match="Cannot advance"):
                pytest.fail(f"{old!r} to {new!r} gave {slot.advance(new)}")
            assert slot.get() == old


def test_what_is_no_cursor_is_refused_by_an_empty_slot_too(slot):
    for value in (None, True, {}, [], [1, None], (1, 2), "null", "", [1, "None"], float("nan")):
        with pytest.raises(holdover.InputError):
            slot.advance(value)
    assert slot.get() is None


def test_by_text_is_character_order(slot):
    moved = [slot.advance(value, by="text") for value in ("10", "9", "17-10", "a", "null")]
    assert moved == [True, True, False, True, True]
    for value, by in [(5, "text"), ("z", "txt")]:
        with pytest.raises(holdover.InputError):
            slot.advance(value, by=by)


def test_in_a_shell(cli):
    script = """
        for words in '17-9' '17-10' '17-10 --by text' '18-10 --by text' '19 --by size'; do
            holdover slot advance id --string $words; echo $?
        done
        holdover slot advance pair '[17, 9]' && holdover slot advance pair '[17, 10]'
    """
    assert cli("exec", "job/main", "--", "sh", "-c", script).stdout.split() == list("02102")


@pytest.mark.parametrize(
    ("language", "by_text"), [("python", "by='text'"), ("javascript", "{ by: 'text' }")]
)
def test_in_a_script(main, write, language, by_text):
    if language == "javascript" and not shutil.which("node"):
        pytest.skip("needs Node.js")
    calls = ["'b', [17, 9]", "'b', [17, 10]", "'a', 'a10'", f"'a', 'a9', {by_text}"]
    moves = [f"await context.store.private({c.replace(', ', ').advance(', 1)})" for c in calls]
    template = f"""
        name = "t"
        [nodes.main]
        kind = "logic"
        language = "{language}"
        code = "return [{", ".join(moves)}]"
    """
    assert main("run", write("t.toml", template), "--json").json()["result"] == [True] * 4


zones = st.integers(-14 * 4, 14 * 4).map(lambda n: timezone(timedelta(minutes=15 * n)))
instants = st.integers(0, 3 * 86_400).map(
    lambda seconds: datetime(2025, 12, 30, tzinfo=UTC) + timedelta(seconds=seconds)
)
spellings = st.sampled_from(
    [datetime.isoformat, str, format_datetime, lambda at: at.strftime("%Y%m%dT%H%M%S.000%z")]
)


@settings(max_examples=300)
@given(*[instants, zones, spellings] * 2)
def test_times_order_as_their_instants(old, old_zone, spell_old, new, new_zone, spell_new):
    texts = spell_old(old.astimezone(old_zone)), spell_new(new.astimezone(new_zone))
    assert ordering.compare(*texts, by_text=False) == (new > old) - (new < old)


# Few characters and one length, so that most strings can be read in several ways.
strings = st.text("019ae.-+", min_size=3, max_size=3) | st.sampled_from(
    [value for pair in FORWARD + UNORDERED for value in pair if isinstance(value, str)]
)


@settings(max_examples=100)
@given(
    st.lists(strings, min_size=25, max_size=25)
    | st.lists(st.lists(strings, min_size=2, max_size=2), min_size=25, max_size=25)
)
def test_no_series_of_advances_leads_back(cursors):
    def order(old, new):
        try:
            return ordering.compare(cursors[old], cursors[new], by_text=False)
        except holdover.InputError:
            return None

    behind = {index: set() for index in range(len(cursors))}
    for old, new in itertools.product(behind, repeat=2):
        there, back = order(old, new), order(new, old)
        assert there == (back and -back)
        if there == 1:
            behind[new].add(old)
    assert len(list(TopologicalSorter(behind).static_order())) == len(cursors)
