"""Which type a column gets, and that no value is changed on the way."""

from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

import holdover


def numbers(*texts):
    return [Decimal(text) for text in texts]


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1", "-20", ""], [1, -20, None]),
        (["1", "1.5"], numbers("1", "1.5")),
        (["1234567890123456.78", "0.1"], numbers("1234567890123456.78", "0.1")),
        (["12345678901234567890"], [12345678901234567890]),
        (["0.1234567890123456789012"], numbers("0.1234567890123456789012")),
        (["0.30000000000000004", "1e-300"], [0.30000000000000004, 1e-300]),
        (["1.2345E+03", "-2.5e-1", ".5"], numbers("1234.5", "-0.25", "0.5")),
        (["1.234"], numbers("1.234")),
        (["1,234.5", "12,426"], numbers("1234.5", "12426")),
        (["1,234,567", "12,34,567"], [1234567, 1234567]),
        (["1.234,5", "12,426"], numbers("1234.5", "12.426")),
        (["0,426"], numbers("0.426")),
        (["1\u00a0234,5", "1 000"], numbers("1234.5", "1000")),
        (["1'234.50"], numbers("1234.5")),
        (["(1.50)", "2.50-", "\u22123", "+4"], numbers("-1.5", "-2.5", "-3", "4")),
        ([" 5 ", "  "], [5, None]),
        (["TRUE", "false", ""], [True, False, None]),
        (["2024-01-31", "2024/2/1"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["01/02/2024", "31/01/2024"], [date(2024, 2, 1), date(2024, 1, 31)]),
        (["01/02/2024", "1/31/2024"], [date(2024, 1, 2), date(2024, 1, 31)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["1/31/24", "1/31/70"], [date(2024, 1, 31), date(1970, 1, 31)]),
        (
            ["2 Jan 2024", "Sept 3rd, 2024", "04-MAR-24"],
            [date(2024, 1, 2), date(2024, 9, 3), date(2024, 3, 4)],
        ),
        (["2024-01-31T10:00:00", ""], [datetime(2024, 1, 31, 10), None]),
        (["2024-01-31", "2024-01-31 9:05"], [datetime(2024, 1, 31), datetime(2024, 1, 31, 9, 5)]),
        (
            ["1/31/2024 12:05 AM", "1/31/2024 1:05:09.5 pm"],
            [datetime(2024, 1, 31, 0, 5), datetime(2024, 1, 31, 13, 5, 9, 500_000)],
        ),
        (["2024-01-31T10:00:00.250Z"], [datetime(2024, 1, 31, 10, 0, 0, 250_000, UTC)]),
        (
            ["", "Wed, 31 Jan 2024 00:10:00 +0530"],
            [None, datetime(2024, 1, 30, 18, 40, tzinfo=UTC)],
        ),
        (["2024-01-31T23:00:00-01:30"], [datetime(2024, 2, 1, 0, 30, tzinfo=UTC)]),
    ],
    ids=lambda value: value[0] if isinstance(value[0], str) else "",
)
def test_spellings(sink, column, written, values):
    assert sink.load(column(*written))["v"] == values


@pytest.mark.parametrize(
    ("written", "notice"),
    [
        (["601", "00601"], ""),
        (["NA", "null", "None", "n/a"], ""),
        (["yes", "no"], ""),
        (["10:30", "2024-01"], ""),
        (["1", "NA"], 'nulls=["NA"]'),
        (["1"] * 3000 + ["x"], 'row 3002: "v" is kept as text'),
        (["+4915112345678"], "may be a code"),
        (["12E3", "1"], "may be a code"),
        (["192.168.100.200"], "may be a code"),
        (["555 123 456"], "may be a code"),
        (["12-31-56"], "date_order="),
        (["1.2.3", "1.5"], "not a number"),
        (["1.5", "1,5"], "not a number"),
        (["9" * 39], "more digits"),
        (["$20.00"], 'types={"v": "number"}'),
        (["5%"], 'types={"v": "number"}'),
        (["12,426", "8"], "decimal_mark="),
        (["01/02/2024"], 'date_order="dmy" or "mdy"'),
        (["31/01/2024", "01/31/2024"], "not in the order"),
        (["2024-01-31", "2024-02-30"], "no day of the calendar"),
        (["2024-01-31 23:59:60"], "no such time"),
        (["2024-01-31T10:00:00Z", "2024-01-31T10:00:00"], "no time zone"),
        (["9999-01-31T10:00:00.000000001"], "nanoseconds"),
        (["", "nan"], 'nulls=["nan"]'),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_what_is_in_doubt_stays_text(sink, column, written, notice):
    assert sink.load(column(*written))["v"] == [value or None for value in written]
    assert notice in sink.said if notice else not sink.said


def test_nanoseconds_survive(sink, column):
    sink.load(column("2024-01-31T10:00:00")).load(column("2024-01-31T10:00:00.123456789"))
    assert sink.exported("csv").split()[1:] == [
        b"0,2024-01-31T10:00:00",
        b"0,2024-01-31T10:00:00.123456789",
    ]


def test_floats_printed_with_surplus_digits_are_the_same_floats(sink, column):
    floats = [0.1, 5.3e-40, 1e30]
    assert sink.load(column(*(f"{value:.18e}" for value in floats)))["v"] == floats
    assert "surplus digits" in sink.said


def test_columns_with_one_cause_share_a_notice(sink):
    [notice] = sink.load('a,b,c\n"1,234","2,345","3,456"\n').said.splitlines()
    assert notice.endswith('Likewise "b", "c".')


def test_a_semicolon_file_takes_its_decimal_mark_from_other_columns(new_sink):
    assert new_sink().load("a;b\n1,234;0,5\n")["a"] == numbers("1.234")
    assert new_sink().load("a;b\n1.234;0,5\n")["a"] == ["1.234"]
    assert new_sink().load("a;b\n1.234;x\n")["a"] == ["1.234"]


@pytest.mark.parametrize(
    ("written", "options", "value"),
    [
        ("12,426", {"decimal_mark": "point"}, 12426),
        ("12,426", {"decimal_mark": "comma"}, Decimal("12.426")),
        ("01/02/2024", {"date_order": "dmy"}, date(2024, 2, 1)),
        ("01/02/03", {"date_order": "ymd"}, date(2001, 2, 3)),
        ("-$1,036.47", {"types": {"v": "number"}}, Decimal("-1036.47")),
        ("Yes", {"types": {"V": "boolean"}}, True),
        ("20240131", {"types": {"v": "date"}}, date(2024, 1, 31)),
        ("45322", {"types": {"v": "date"}}, date(2024, 1, 31)),
        ("45322.25", {"types": {"v": "timestamp"}}, datetime(2024, 1, 31, 6)),
        ("2024-01-31", {"types": {"v": "timestamp"}}, datetime(2024, 1, 31)),
        ("1.5", {"types": {"v": "text"}}, "1.5"),
    ],
)
def test_an_option_settles_it_now_or_afterwards(new_sink, column, written, options, value):
    now = new_sink().load(column(written), **options)
    afterwards = new_sink().load(column(written)).load(column(written), **options)
    assert now["v"] == afterwards["v"] == [value]
    for sink in (now, afterwards):  # and later files need no option
        assert sink.load(column(written, written), name="later.csv")["v"] == [value] * 3


@pytest.mark.parametrize(
    ("first", "later", "values"),
    [
        ("00601", "10001", ["00601", "10001"]),
        ("x", "1.50", ["x", "1.50"]),
        ("31/01/2024", "01/02/2024", [date(2024, 1, 31), date(2024, 2, 1)]),
        ("01/31/2024", "01/02/2024", [date(2024, 1, 31), date(2024, 1, 2)]),
        ("1.5", "12,426", numbers("1.5", "12426")),
        ("1,5", "12,426", numbers("1.5", "12.426")),
        ("1,5", "12.426", numbers("1.5", "12426")),
        ("1", "99999999999999999999.5", numbers("1", "99999999999999999999.5")),
        ("0.1", "1e-300", [0.1, 1e-300]),
        (
            "0.30000000000000004",
            "12345678901234567890",
            numbers("0.30000000000000004", "12345678901234567890"),
        ),
        ("", "2024-01-31", [None, date(2024, 1, 31)]),
        ("", "true", [None, True]),
        ("2024-01-31", "2024-02-01 00:00:00", [date(2024, 1, 31), date(2024, 2, 1)]),
        ("2024-01-31 10:00", "2024-02-01", [datetime(2024, 1, 31, 10), datetime(2024, 2, 1)]),
    ],
)
def test_a_stored_column_guides_later_files(sink, column, first, later, values):
    assert sink.load(column(first)).load(column(later))["v"] == values


def test_whole_numbers_stay_whole(sink, column):
    sink.load(column("1")).load(column("2.0")).load(pl.DataFrame({"v": [3.0]}))
    assert sink.frame["v"].dtype == pl.Int64
    assert sink["v"] == [1, 2, 3]


def test_a_column_is_1_then_empty_then_a_decimal_then_text(sink, column):
    sink.load(column("1")).load(column("")).load(column("1.5"))
    message = sink.refusal(column("2", "x"))
    assert message.startswith('in.csv, row 3: column "v" has the type number, but "x" is text.')
    assert sink["v"] == [1, None, Decimal("1.5")]


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        ("601", "00601", "leading zero"),
        ("1", "12,426", "decimal_mark="),
        ("2024-01-31", "01/02/2024", "date_order="),
        ("1", "$5", 'types={"v": "number"}'),
        ("1", "true", 'number, but "true" is a boolean'),
        ("true", "yes", 'types={"v": "boolean"}'),
        ("2024-01-31", "45322", 'types={"v": "date"}'),
        ("2024-01-31", "2024-01-31 10:00", 'types={"v": "timestamp"}'),
        ("2024-01-31 10:00", "2024-01-31 10:00Z", "has a time zone"),
        ("1234567890123456.78", "1e300", "cannot be held exactly"),
        ("9" * 38, "0.5", "cannot be held exactly"),
    ],
)
def test_a_conflict_names_the_value_and_the_way_out(sink, column, first, later, message):
    before = sink.load(column(first)).rows
    refusal = sink.refusal(column(later))
    assert 'in.csv, row 2: column "v"' in refusal
    assert f'"{later}"' in refusal
    assert message in refusal
    assert sink.rows == before


def test_earlier_files_of_another_kind_settle_nothing(sink, column):
    sink.load(column("1,5", separator=";"))
    assert sink.load(column("1.234"))["v"] == numbers("1.5", "1.234")
    assert "decimal_mark=" in sink.refusal('v;w\n"1.234";0.5\n')


def test_a_change_of_date_order_is_said_and_not_guessed_at_again(sink, column):
    assert "unlike in earlier" in sink.load(column("31/01/2024")).load(column("01/31/2024")).said
    assert "date_order=" in sink.refusal(column("01/02/2024"))


def test_currencies_are_not_mixed(sink, column):
    assert "is not in $" in sink.refusal(column("$1", "€2"), types={"v": "number"})
    assert "has a € sign" in sink.load(column("$1"), types={"v": "number"}).refusal(column("€2"))


@pytest.mark.parametrize(
    ("stored", "kind"),
    [("00601", "number"), ("x", "number"), ("2024-01-31 10:00", "date"), ("2", "boolean")],
)
def test_a_stored_column_is_converted_only_if_nothing_is_lost(sink, column, stored, kind):
    before = sink.load(column(stored)).rows
    refusal = sink.refusal("n\n5\n", types={"v": kind})
    assert f'The stored dataset, row 1: column "v" cannot become {kind}' in refusal
    assert sink.rows == before


def test_type_names_a_column_that_exists(sink, column):
    assert "Did you mean price?" in sink.refusal("price,n\n1,2\n", types={"prise": "text"})


def test_counts_of_days_are_pointed_out(sink):
    assert 'types={"Trade date": "date"}' in sink.load("Trade date,qty\n45322,45322\n").said
    assert "qty" not in sink.said


def test_a_long_value_is_not_shown_in_part(sink, column):
    assert "a value of 500 characters" in sink.load(column("1")).refusal(column("x" * 500))


def test_replace_takes_the_new_types_but_remembers_the_date_order(sink):
    sink.load("day,v\n31/01/2024,1\n", mode="replace").load("Day,v\n01/02/2024,x\n")
    assert sink.rows == [{"Day": date(2024, 2, 1), "v": "x"}]


def test_inputs_consolidate_by_name(sink):
    sink.load("Trade ID,qty\n1,5\n", "note,trade_id\nx,2\n", [{"QTY ": 1.5, "_trade_id": 9}])
    assert sink.frame.to_dict(as_series=False) == {
        "Trade ID": [1, 2, None],
        "qty": [5, None, 1.5],
        "note": [None, "x", None],
        "_trade_id": [None, None, 9],
    }


def test_inputs_of_one_load_are_one_column(new_sink, column):
    assert new_sink().load(column("601"), column("00601"))["v"] == ["601", "00601"]
    days = new_sink().load(column("01/02/2024"), column("31/01/2024"))["v"]
    assert days == [date(2024, 2, 1), date(2024, 1, 31)]
    assert new_sink().load(column("01/02/2024"), column("2024-01-31")).types["v"] == "text"
    assert "1in.csv, row 2" in new_sink().refusal(column("1"), column("x"))


def test_a_bad_key_is_named_by_its_file_and_row(sink):
    assert "1in.csv, row 5" in sink.refusal("k,v\n1,a\n", "Title\nk,v\n2,b\n\n,c\n", keys="k")


@pytest.mark.parametrize("keys", [["1.1", "1.10"], ["1.9", "1.10"], ["250.00", "250.1"]])
def test_keys_whose_last_zero_may_count_stay_text(sink, column, keys):
    assert sink.load(column(*keys), keys=["v"])["v"] == keys
    assert 'types={"v": "number"}' in sink.said


@pytest.mark.parametrize(
    "keys", [["1.1", "1.2", "1.10"], ["1,1", "1,2", "1,10"], ["1.0", "2", "1"]]
)
def test_a_key_is_matched_as_written(sink, column, keys):
    sink.load(column(*keys[:2], separator=";"), keys="v")
    assert sink.load(column(keys[2], keys[0], separator=";"))["v"] == keys


def test_a_key_of_whole_numbers_takes_no_other_unasked(sink, column):
    sink.load(column("1", "2"), keys="v")
    assert 'types={"v": "text"}' in sink.refusal(column("1.1"))
    sink.load(column("1.1"), types={"v": "text"}).load(column("1.10", "2"))
    assert sink["v"] == ["1", "2", "1.1", "1.10"]


def test_a_key_that_is_given_as_a_number_matches_by_value(sink, column):
    sink.load(column("1"), keys="v", types={"v": "number"})
    assert sink.load(column("1.1")).load(column("1.10", "1.0"))["v"] == numbers("1", "1.1")


def test_a_key_stored_with_fractions_still_matches_them(sink, column):
    sink.load(column("1.1", "1.2"))
    assert sink.load(column("1.2", "1.3"), mode="upsert", keys="v")["v"] == numbers(
        "1.1", "1.2", "1.3"
    )
    assert "could match another key" in sink.refusal(column("1.10"), mode="upsert", keys="v")


@pytest.mark.parametrize(
    "content",
    [
        'id,floors,price\n1,2,9.50\n2,"2,4",3.25\n3,"1,10",1.75\n',
        "id;floors;price\n1;2;9.50\n2;2,4;3.25\n3;1,10;1.75\n",
        "id\tfloors\n1\t2\n2\t2,4\n3\t1,10\n",
        'id,floors\n1,2\n2,"2,4"\n3,"1,10"\n',
    ],
)
def test_a_list_of_numbers_is_not_a_decimal(new_sink, content):
    assert new_sink().load(content)["floors"] == ["2", "2,4", "1,10"]
    stored = new_sink().load("id,floors\n0,7\n")
    assert "may be a decimal or a list" in stored.refusal(content)
    assert stored.load(content, types={"floors": "number"})["floors"][2] == Decimal("2.4")


@pytest.mark.parametrize("key", ["12E2", "1.2E+03", "+1200"])
def test_a_key_like_a_code_does_not_replace_the_row_of_a_number(sink, column, key):
    sink.load(column("1200"), keys=["v"])
    assert "could match another key" in sink.refusal(column(key))
    assert sink.load(column(key), types={"v": "number"})["v"] == [1200]
    assert sink.load(column(key, "7"))["v"] == [1200, 7]


@pytest.mark.parametrize("keys", [["250.25", "250.1"], ["31/01/2024"], ["2024-01-31 10:00"]])
def test_a_key_that_has_lost_its_spelling_does_not_become_text(sink, column, keys):
    sink.load(column(*keys), keys=["v"], types={"v": "number"} if "." in keys[0] else {})
    later, as_text = column(*keys, "V70"), {"v": "text"}
    assert 'mode="replace"' in sink.refusal(later, types=as_text)
    assert sink.load(later, types=as_text, mode="replace").load(later)["v"] == [*keys, "V70"]


@pytest.mark.parametrize("key", ["601", "2024-01-31"])
def test_a_plainly_written_key_becomes_text(sink, column, key):
    sink.load(column(key), keys=["v"])
    assert sink.load(column(key, "V70"), types={"v": "text"})["v"] == [key, "V70"]


@pytest.mark.parametrize(
    ("written", "value", "respelled", "options"),
    [
        ("01/02/2024", date(2024, 2, 1), "2024-02-01", {"date_order": "dmy"}),
        ("01/02/2024", date(2024, 1, 2), "1/2/2024", {"date_order": "mdy"}),
        ("01/02/24", date(2024, 2, 1), "1 Feb 2024", {"date_order": "dmy"}),
        ("01/02/2024 9:05", datetime(2024, 2, 1, 9, 5), "2024-02-01 09:05", {"date_order": "dmy"}),
        ("12,426", 12426, "12426", {"decimal_mark": "point"}),
        ("12,500", Decimal("12.5"), "12,5", {"decimal_mark": "comma"}),
        ("8,000", 8, "8", {"decimal_mark": "comma"}),
    ],
)
def test_an_ambiguous_key_is_not_doubled_by_another_spelling(
    new_sink, column, workbook, written, value, respelled, options
):
    keyword = f"{next(iter(options))}="
    sheet, frame = workbook(a=[["n", "v"], [1, value]]), pl.DataFrame({"v": [value]})
    for later in (column(respelled), sheet, frame):
        sink = new_sink().load(column(written), keys="v")
        assert keyword in sink.refusal(later)
        assert sink.load(later, **options)["v"] == [value]


def test_keys_of_one_load_and_untidy_dates_are_not_doubled(sink, column):
    iso = column("2024-02-01")
    assert "date_order=" in sink.refusal(column("01/02/2024"), iso, keys="v")
    assert 'types={"v": "text"}' in sink.load(column("01/02/2024", "TBD"), keys="v").refusal(iso)


@pytest.mark.parametrize(
    "keys", [["01/02/2024", "02/01/2024", "13/02/2024", "TBD"], ["12,426", "123,000", "8"]]
)
def test_an_ambiguous_key_matches_its_own_spelling(sink, column, keys):
    assert sink.load(column(keys[0]), keys="v").load(column(*keys))["v"] == keys


def test_an_ambiguous_key_can_be_declared_text(sink, column):
    sink.load(column("01/02/2024"), keys="v").load(column("TBD"))
    assert 'types={"v": "date"}' in sink.refusal(column("2024-02-01"), date_order="dmy")
    sink.load(column("2024-02-01"), types={"v": "text"}).load(column("1/2/2024"))
    assert len(sink.rows) == 4


@pytest.mark.parametrize("options", [{}, {"keys": "n"}])
@pytest.mark.parametrize(
    ("written", "value"), [("5", 5), ("31/01/2024", date(2024, 1, 31)), ("true", True)]
)
def test_null_converts_the_column_that_it_was_advised_for(sink, column, options, written, value):
    assert 'nulls=["NA"]' in sink.load(column(written, "NA"), **options).said
    assert sink.load(column(written, "NA"), nulls="NA")["v"] == [value, None]


@pytest.mark.parametrize("written", ["+4915112345678", "00601", "1.234", "01/02/2024"])
def test_null_converts_nothing_that_is_still_in_doubt(sink, column, written):
    content = column(written, "NA", separator=";")
    assert sink.load(content).load(content, nulls="NA")["v"] == [written, "NA"]
    assert sink.load(content, nulls="NA", keys="n")["v"] == [written, None]
    assert "stays text" in sink.said


def test_a_change_of_decimal_mark_is_pointed_out(sink, column):
    sink.load(column("682.986", separator="\t")).load(column("13.124.737", separator="\t"))
    assert "decimal comma, unlike in earlier files" in sink.said


def test_a_long_file_is_typed_and_refused_as_a_short_one_is(hold, write):
    rows = "".join(f"{n},{n:06},{n}.5,2024-01-{n % 28 + 1:02}\n" for n in range(60_000))
    dataset = hold.dataset("desk/long")
    dataset.load(write("long.csv", "id,zip,price,day\n" + rows))
    types = [column["type"] for column in dataset.show()["columns"]]
    assert types == ["number", "text", "number", "date"]

    with pytest.raises(holdover.InputError, match=r'row 60,?003: column "id"'):
        dataset.load(write("bad.csv", "id,zip,price,day\n" + rows + "1,1,x,x\nx,1,1,2024-01-01\n"))


def test_commas_in_a_comma_separated_file_are_no_decimal_marks_unasked(new_sink, column):
    content = column("2", "2,4", "1,3")
    assert new_sink().load(content)["v"] == ["2", "2,4", "1,3"]
    assert new_sink().load(content, decimal_mark="comma")["v"] == numbers("2", "2.4", "1.3")


def test_another_columns_points_do_not_make_a_list_one_number(sink):
    sink.load("rooms,price\n7,9.50\n")
    assert "decimal_mark=" in sink.refusal('rooms,price\n"101,102",3.25\n')
