"""Finding a secret in text and in values, however it is written."""

import base64
import hashlib
import itertools
import json
import re
import string
import textwrap
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdover.scrub.scrubber import Scrubber
from holdover.scrub.stream import ScrubbedStream

MASK = "[secret:KEY]"
SECRETS = st.text(string.printable + "é密😀", min_size=8, max_size=150).filter(
    lambda secret: len(secret.strip()) >= 8
)
ENCODINGS = {
    "exact": lambda secret: secret,
    "json": lambda secret: json.dumps(secret)[1:-1],
    "unicode json": lambda secret: json.dumps(secret, ensure_ascii=False)[1:-1],
    "repr": lambda secret: repr(secret)[1:-1],
    "hex": lambda secret: secret.encode().hex(),
    "upper hex": lambda secret: secret.encode().hex().upper(),
    "spaced hex": lambda secret: secret.encode().hex(" "),
    "url": lambda secret: quote(secret, safe=""),
    "url path": quote,
    "form": quote_plus,
}


def scrubbed(secret, value):
    shown, masked = Scrubber([("KEY", secret)]).value(value)
    assert masked == (shown != value)
    return shown


@settings(max_examples=200)
@given(secret=SECRETS, encoding=st.sampled_from(list(ENCODINGS)))
def test_a_secret_is_masked_in_every_encoding_in_strings_and_keys(secret, encoding):
    text = f"«{ENCODINGS[encoding](secret)}»"
    assert Scrubber([("KEY", secret)]).text(text) == f"«{MASK}»"
    [[key, [member]]] = scrubbed(secret, {text: [text]}).items()
    assert key == member
    assert key in (f"«{MASK}»", MASK)


@settings(max_examples=200)
@given(
    secret=SECRETS,
    before=st.binary(max_size=80),
    after=st.binary(max_size=5),
    encode=st.sampled_from([base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes]),
    line_end=st.sampled_from(["\n", "\r\n", "\\n", "\n    "]),
)
def test_base64_is_masked_at_any_offset_and_across_lines(secret, before, after, encode, line_end):
    text = encode(before + secret.encode() + after).decode().strip().replace("\n", line_end)
    head, _, tail = scrubbed(secret, text).replace(line_end, "").partition(MASK)
    # What is left cannot hold more than the bits around the secret, and a few at a line's edge.
    assert len(head) * 6 <= len(before) * 8
    assert len(tail.rstrip("=")) * 6 < len(after) * 8 + 6


@given(secret=SECRETS, text=st.text("абв \n\\"))
def test_other_text_is_left_alone(secret, text):
    assert scrubbed("x" + secret, {text: [text]}) == {text: [text]}


@settings(max_examples=300)
@given(
    secrets=st.lists(st.text('ab,"\\:1', min_size=6, max_size=8), min_size=1, max_size=3),
    data=st.data(),
)
def test_no_mixture_of_secrets_leaves_one_whole(secrets, data):
    text = "".join(data.draw(st.lists(st.sampled_from([*secrets, *'ab,"\n']), max_size=8)))
    scrubber = Scrubber((f"K{n}", secret) for n, secret in enumerate(secrets))
    shown = json.dumps(scrubber.value([text, {text: text}, 1])[0], separators=(",", ":"))
    for visible in re.split(r"\[secret:K\d\]", f"{scrubber.text(text)} {shown}"):
        assert not any(secret in visible for secret in secrets)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (993, MASK),
        ("imap:993/", f"imap:{MASK}/"),
        ("port\n993", f"port\n{MASK}"),
        (19935, 19935),
        ("a993", "a993"),
        (base64.b64encode(b"993").decode(), "OTkz"),
    ],
)
def test_a_short_secret_matches_only_as_a_whole_word(value, shown):
    assert scrubbed("993", value) == shown


def test_from_6_characters_a_secret_matches_anywhere_even_in_a_number():
    assert scrubbed("123456", [91234567, "a123456b"]) == [f"9{MASK}7", f"a{MASK}b"]


def test_overlapping_secrets_leave_no_part_of_either():
    scrubber = Scrubber([("A", "abcdefgh"), ("B", "efghijkl"), ("C", "bcdefg")])
    assert scrubber.text("<abcdefghijkl>") == "<[secret:A][secret:B]>"


def test_a_secret_that_overlaps_itself_is_one_mask():
    assert scrubbed("aaaaaa", "a" * 60_000) == MASK


def test_a_mask_is_not_masked_again():
    scrubber = Scrubber([("KEY", "secret"), ("USER", "KEY")])
    assert scrubber.text(scrubber.text("a secret")) == f"a {MASK}"


def test_keys_that_mask_alike_stay_apart():
    scrubber = Scrubber([("KEY", "old-value"), ("KEY", "new-value")])
    assert list(scrubber.value({"old-value": 1, "new-value": 2})[0].values()) == [1, 2]


@pytest.mark.parametrize(
    ("secret", "value", "shown"),
    [
        ("hunter22\n", "hunter22", MASK),
        ("first line\nsecond line", ["second line"], [MASK]),
        ("first line\\nsecond line", "first line\nsecond line", f"{MASK}\n{MASK}"),
        ("ab\\ncd", "ab\ncd", MASK),
        ('{"token": "abcdefgh"}', "Bearer abcdefgh", f"Bearer {MASK}"),
        ('{"user": "operator", "pin": 12}', [{"user": "operator", "pin": 12}, 1], [MASK, 1]),
        ('{"odd": "\\ud800 and more"}', "other", "other"),
        ("17,42,99", {"a": [17, 42, 99], "b": 17}, {"a": MASK, "b": 17}),
        ("smtp://app:p%40ssw0rd@example.org", "p@ssw0rd for app", f"{MASK} for app"),
        ("tom&jerry<3", "tom\\u0026jerry\\u003c3", MASK),
    ],
)
def test_a_secret_that_a_program_took_apart_is_masked(secret, value, shown):
    assert scrubbed(secret, value) == shown


WEBHOOK = "https://hooks.example.org/services/T024BE7LD/B01/x8Kq2LmZ7pRt4VwY9aBc3DeF"


@pytest.mark.parametrize(
    ("secret", "credential"),
    [
        (WEBHOOK, "x8Kq2LmZ7pRt4VwY9aBc3DeF"),
        ("https://example.org/api/webhooks/12/XXXXXXXXXXXXXXXXXXXXXXXX", "X" * 24),
        ("https://example.org/bot123456:AAHdqTcvCH1vGWJx/sendMessage", "AAHdqTcvCH1vGWJx"),
        (
            "https://example.org/ping/5f1c9a7e-1234-4567-8901-123456789012",
            "5f1c9a7e-1234-4567-8901-123456789012",
        ),
        ("https://example.org/my-quiet-topic", "/my-quiet-topic"),
        ("https://example.org/feed?format=json&api_key=correcthorse", "correcthorse"),
        ("https://example.org/run?code=Blue7Horse41&v=2", "Blue7Horse41"),
        ("https://example.org/c?sv=2024-01-01&sig=ab%2Bcd%2Fefgh%3D", "ab+cd/efgh="),
        ("https://5f1c9a7e2b4d@errors.example.org/12", "5f1c9a7e2b4d"),
        ("Server=db;Password=Blue7Horse42;", "Blue7Horse42"),
        ("Server=db; Pwd = blue horse 42 ;Database=shop", "blue horse 42"),
        ("Driver={SQL};PWD={blue;}}horse};UID=app", "blue;}horse"),
        ('Server=db;Password="blue;horse";', "blue;horse"),
        ("AccountName=shop;AccountKey=Ymx1ZWhvcnNl==;Suffix=x", "Ymx1ZWhvcnNl=="),
        ("host=db password=bluehorse dbname=shop", "bluehorse"),
        (r"host=db password='blue \'horse' dbname=shop", "blue 'horse"),
        ("cache:6380,password=bluehorse,ssl=True", "bluehorse"),
        ("jdbc:mysql://db/shop?user=app&password=bluehorse&ssl=true", "bluehorse"),
        ("jdbc:oracle:thin:app/bluehorse@db:1521:shop", "bluehorse"),
        ("app:bluehorse@tcp(db:3306)/shop", "bluehorse"),
        ("redis://:hunter2@cache/0", "hunter2"),
        ("amqp://app:blue/horse@queue", "blue/horse"),
        ("app:Blue7Horse45", "Blue7Horse45"),
        ("Bearer Blue7Horse46", "Blue7Horse46"),
        ("Authorization: token bluehorse", "bluehorse"),
        ("Klaviyo-API-Key Blue7Horse47", "Blue7Horse47"),
        ("X-Api-Key: bluehorse", "bluehorse"),
        ("Basic YXBwOmJsdWVob3JzZQ==", "bluehorse"),
        ("'bluehorse'", "bluehorse"),
        ('"Bearer bluehorse"\n', "bluehorse"),
        ('{"url": "postgresql://app:bluehorse@db/shop"}', "bluehorse"),
    ],
)
def test_a_part_that_is_itself_a_credential_is_masked_alone(secret, credential):
    assert scrubbed(secret, f"<{credential}>") == f"<{MASK}>"


@pytest.mark.parametrize(
    ("secret", "ordinary"),
    [
        (WEBHOOK, "https://hooks.example.org/services"),
        ("https://example.org/api/webhooks/Blue7Horse41/sendMessage", "webhooks sendMessage"),
        (
            "https://example.org/v1/customers?region=eu-west-1&token=bluehorse",
            "/v1/customers eu-west-1",
        ),
        (
            "postgresql://reporting:bluehorse@db01.example.org/warehouse2024?sslmode=verify-full",
            "reporting db01.example.org warehouse2024 verify-full",
        ),
        ("Server=database01;User Id=reporting;Password=bluehorse", "database01 reporting Password"),
        ("SharedAccessKeyName=RootManager;SharedAccessKey=bluehorse", "RootManager"),
        ("mongodb://app:bluehorse@db/?authSource=administration", "administration"),
        ("Authorization: Bearer bluehorse", "Authorization: Bearer"),
        ("host=db password=admin", "admin"),
        ("correct horsebattery", "horsebattery"),
    ],
)
def test_the_ordinary_parts_of_a_secret_are_left(secret, ordinary):
    assert scrubbed(secret, ordinary) == ordinary


@pytest.mark.parametrize("width", [8, 20, 60, 64, 76])
@pytest.mark.parametrize("label", ["", "INFO root: "])
def test_wrapped_base64_is_masked_a_line_at_a_time(width, label):
    secret = hashlib.sha512(b"seed").hexdigest()[:115]
    stream = ScrubbedStream(Scrubber([("KEY", secret)]))
    for line in textwrap.wrap(base64.b64encode(secret.encode()).decode(), width):
        assert stream.lines(label + line) == label + MASK
    assert stream.lines("done") == "done"


@given(cuts=st.lists(st.integers(0, 60), max_size=6))
def test_a_stream_masks_a_secret_wherever_its_writes_end(cuts):
    text = "one blue horse 42 and\nYmx1ZSBob3JzZSA0Mg==\nblue hors"
    stream, edges = ScrubbedStream(Scrubber([("KEY", "blue horse 42")])), [0, *sorted(cuts), 60]
    shown = [stream.write(text[start:end]) for start, end in itertools.pairwise(edges)]
    assert "".join(shown) + stream.close() == f"one {MASK} and\n{MASK}\nblue hors"
