"""Importing names and values as people and other tools write them."""

import json
from pathlib import Path

import pytest

SLOTS = {"uid": 41, "id": "007", "città": "Zürich", "seen": {"inbox": [1.5, True]}}
JSON = json.dumps(SLOTS, indent=2, ensure_ascii=False)
TOML = """# cursors
uid = 41
id = "007"
"città" = "Zürich"

[seen]
inbox = [1.5, true]
"""
STATE = {"bookmarks": {"users": {"updated_at": "2026-01-05T10:00:00Z"}}, "currently_syncing": None}


@pytest.fixture
def imported(main, data):
    def import_text(text, *flags):
        main("store", "import", "job/step", "-", "--create", *flags, stdin=text)
        return data("job")["step"]

    return import_text


@pytest.fixture
def refusal(main, hold):
    def import_text(text):
        error = main("store", "import", "job/step", "-", "--create", stdin=text, code=2).stderr
        assert hold.list_branches() == []
        return error

    return import_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", JSON), ("a.TOML", TOML), ("a.txt", JSON), ("state", TOML)],
    ids=["json", "toml", "txt", "bare"],
)
def test_a_file_however_it_was_saved(name, text, encoding, main, data):
    Path(name).write_text(f"\n{text}\n\n", encoding=encoding, newline="\r\n")
    main("store", "import", "job/step", name, "--create")
    assert data("job")["step"] == SLOTS


@pytest.mark.parametrize(
    ("text", "slots"), [(JSON, SLOTS), (TOML, SLOTS), ("[a]\nb = 1", {"a": {"b": 1}})]
)
def test_standard_input_takes_either(text, slots, imported):
    assert imported(text) == slots


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (" \n", "empty"),
        ('{"a": 1,}', "not JSON"),
        ('{\n"a": 1,\n}', "comma"),
        ('{\n// the cursor\n"a": 1}', "comment"),
        ("{\u201ca\u201d: 1}", "curly quotes"),
        ("```toml\na = 1\n```", "Markdown fence"),
        ("a =\xa01\n", "no-break"),
        ("a = 1\rb = 2\r", "line ends"),
        ('[{"a": 1}]', "object of names and values"),
        ('["a"]\n', "object of names and values"),
        ("[\n  1\n]", "object of names and values"),
        ("41", "Give TOML, or a JSON object"),
        ("a = 1\na = 2\n", "line 2"),
        ('{"a": 1, "a": 2}', "'a' appears twice"),
        ('{"ok": 1, "a": 0.12345678901234567890}', 'name "a"'),
        ("ok = 1\nsince = 2026-01-05", 'name "since"'),
        (json.dumps({str(number): 0 for number in range(65)}), "65 names"),
        ('{"bookmarks": 1}\n{"bookmarks": 2}\n', "tail -n 1"),
    ],
)
def test_what_is_refused_says_why(text, says, refusal):
    assert says in refusal(text)


@pytest.mark.parametrize("shape", ["{} = 1", "[{}]\nk = 1", "k = {{x = 1, {} = 1}}"])
def test_a_key_that_would_exhaust_the_toml_parser_is_refused(shape, refusal):
    assert "nested too deeply" in refusal(shape.format("a . 'b'.\"c\"." * 100_000 + "z"))


def test_a_huge_file_that_is_no_json_is_refused_unparsed(refusal):
    assert "up to 16 MiB" in refusal("k = 1\n" * 3_000_000)


def test_a_plain_file_replaces_the_private_box_alone(hold, versioned_mail, data):
    hold.import_slots("mail/receiver", {"new": 1}, replace=True)
    assert data() == versioned_mail | {"receiver": {"new": 1}}


def test_airflow_variables_without_descriptions_are_plain(imported):
    variables = {"last_run": "2026-01-05", "limits": {"rows": 5}, "offset": 41}
    assert imported(json.dumps(variables, sort_keys=True, indent=4)) == variables


def test_airflow_descriptions_are_dropped_or_kept_as_asked(imported, refusal):
    variables = {
        "offset": {"description": "Last row read", "value": 41},
        "plain": "text",
        "price": {"description": None, "value": {"value": 5}},
    }
    text = json.dumps(variables, indent=4)
    assert "--format airflow" in refusal(text)
    assert imported(text, "--format", "plain") == variables
    unwrapped = {"offset": 41, "plain": "text", "price": {"value": 5}}
    assert imported(text, "--format", "airflow") == unwrapped


@pytest.mark.parametrize(
    "document",
    [
        STATE,
        {"singer_state": STATE},
        {"type": "STATE", "value": STATE},
        {"completed": {"singer_state": STATE}, "partial": {}},
    ],
    ids=["bare", "meltano", "message", "meltano-file"],
)
def test_a_singer_state_is_the_same_in_any_wrapper(document, imported):
    assert imported(json.dumps(document)) == STATE
    assert imported(json.dumps(document), "--format", "plain", "--replace", "--yes") == document


def test_a_partial_meltano_state_is_not_dropped(refusal):
    document = {"completed": {"singer_state": STATE}, "partial": {"singer_state": STATE}}
    assert "meltano state get" in refusal(json.dumps(document))


@pytest.mark.parametrize(
    "document",
    [
        {"type": "STATE", "value": {}, "more": 1},
        {"singer_state": {}, "more": 1},
        {"a": {"value": 1}},
    ],
)
def test_what_only_resembles_a_wrapper_is_left_whole(document, imported):
    assert imported(json.dumps(document)) == document
