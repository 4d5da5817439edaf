import json
import random
import string
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.redaction import Redactor, without_home_names

redactor = Redactor()
redact = redactor.redact
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
LETTERS_AND_DIGITS = string.ascii_letters + string.digits


def noise(length, seed=0, alphabet=LETTERS_AND_DIGITS):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def key_block(body, line_start=""):
    lines = [body[start : start + 64] for start in range(0, len(body), 64)]
    label = "RSA PRIVATE KEY"
    return "\n".join(line_start + line for line in [f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"])


def leaks(secret, text):
    return any(secret[start : start + 6] in text for start in range(len(secret) - 5))


# Each takes 36 random characters.
PLACES = [
    "ghp_{}",
    "sk-ant-api03-{}",
    "sk_live_{}",
    "glpat-{}",
    "xoxb-{}",
    "AIza{}",
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}",
    "Authorization: Bearer {}",
    '"Authorization": "Basic {}"',
    "x-api-key: {}",
    "Cookie: sid={}",
    "postgres://shop:{}@db.example.com/shop",
    "redis://:{}@localhost",
    "https://{}@github.com/a/b",
    "https://example.com/?page=2&access_token={}&x=1",
    "DB_PASSWORD={}",
    "export AWS_SECRET_ACCESS_KEY='{}'",
    "STRIPE_KEY={}",
    "  client_secret: {}",
    '{{"apiKey": "{}"}}',
    "'password' => '{}'",
    'password: str = "{}"',
    'token_url = "https://example.com/?password={}"',
    "deploy --token {}",
    "deploy --db-password={}",
    "curl -s \\\n  -H 'Accept: application/json' \\\n" + "  -H 'X-Long: a header' \\\n" * 4 + "  -u admin:{}",
    "mysql -u root -p{}",
    "the password for staging is {}",
    "{}@example.com",
]
SPELLINGS = [str, json.dumps, lambda text: json.dumps(json.dumps(text))]


@st.composite
def planted_secrets(draw):
    seed = draw(st.integers(0, 10**6))
    if draw(st.integers(0, 5)):
        secret = noise(35, seed) + "7"
        planted = draw(st.sampled_from(PLACES)).format(secret)
    else:
        secret = noise(draw(st.integers(100, 900)), seed, LETTERS_AND_DIGITS + "+/")
        planted = key_block(secret, draw(st.sampled_from(["", "+", "    12→", "deploy/id.pem:3:"])))
    before, after = draw(st.text(max_size=40)), draw(st.text(max_size=40))
    opening, closing = draw(st.sampled_from(["  ", "\n\n", "``", "()", "「」", " ,", ("\r\n", ". ")]))
    return secret, draw(st.sampled_from(SPELLINGS))(f"{before} {opening}{planted}{closing} {after}")


@settings(seeded, max_examples=600)
@given(planted_secrets())
def test_no_secret_survives_any_surroundings(planted):
    secret, text = planted
    redacted = redact(text)
    assert not leaks(secret, redacted)
    assert redact(redacted) == redacted


@settings(seeded, max_examples=100)
@given(planted_secrets(), st.booleans())
def test_no_part_of_a_secret_survives_any_cut(planted, in_head):
    secret, text = planted
    filler = "an ordinary line\n" * 150
    text = text + filler if in_head else filler + text
    for limit in range(0, 2 * (len(text) - len(filler)) + 60, 13):
        assert not leaks(secret, redactor.shortened(text, limit))


@seeded
@given(st.lists(st.sampled_from([*PLACES, "[REDACTED:x]", '"', "\\", " ", "\n", "é", "\0", "\ud83d"]), max_size=6))
def test_redacting_twice_changes_nothing(pieces):
    redacted = redact("".join(pieces).replace("{}", noise(36)))
    assert redact(redacted) == redacted


@pytest.mark.parametrize(
    "place",
    [
        "PGPASSWORD={} psql",
        "db:\n  password: {}\n",
        '{{"password": "{}"}}',
        "login --password {} now",
        "login --password={} now",
        "Server=db;Password={};Port=1",
        "create user a identified by '{}';",
        "<password>{}</password>",
    ],
)
@pytest.mark.parametrize("password", ["swordfish", "hunter2", "Tr0ub4dor&3", "pä55wört!"])
def test_only_the_weak_password_is_replaced(place, password):
    assert redact(place.format(password)) == place.format("[REDACTED:password]")


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "session_id: 123e4567-e89b-42d3-a456-426614174000",
        "PWD=/home/dev/shop2/web",
        "token = get_token()",
        "token = self.lexer2.next_token()",
        "def login(password: str, token: Token | None = None):",
        "connect(password=password, secret=settings.secret)",
        "credentials = base64.b64encode(f'{user}:{password}')",
        "max_tokens=100000000, token_count: 12345678",
        "password: ${{ secrets.DB_PASSWORD }}",
        "API_KEY=your-api-key-here",
        'curl -H "Authorization: Bearer $TOKEN"',
        "postgres://shop:${PASSWORD}@db.example.com/shop",
        "if password == other1:",
        "the password is incorrect",
        "Use the --password flag",
        "--- PASS: TestSyncOverSSHShimV2 (0.00s)",
        "git@github.com:acme/shop.git ssh://deploy@host.example.com/x scp a deploy@host.example.com:/srv",
        "react@18.2.0 @types/node@latest logo@2x.png",
        r"import app\n@app.route",
        "risk-assessment-for-the-new-release sk-learn-compatible-estimators",
        'if line == "-----BEGIN RSA PRIVATE KEY-----": read_until("-----END RSA PRIVATE KEY-----")',
        "a\u2028b\r\n日本語 🙂",
    ],
)
def test_ordinary_text_survives(text):
    assert redact(text) == text


def test_the_library_knows_other_providers():
    key = "shpat_" + noise(32, alphabet="0123456789abcdef")
    assert redact(f"Deploy with {key}.") == "Deploy with [REDACTED:shopify-access-token]."


def test_ordinary_text_does_not_load_the_library():
    script = (
        "import sys; from harvest_assets.store.redaction import Redactor;"
        "Redactor().redact('getOrCreateUser at 3f786850e387550fdab836ed7e6dc881de23001b, TOKEN=a1b2c3d4e5f6g7h8');"
        "sys.exit('kingfisher_sdk' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("lines", [slice(0, 4), slice(3, None)])
def test_a_key_that_lacks_one_end_is_replaced(lines):
    assert redact("\n".join(key_block(noise(400)).splitlines()[lines])) == "[REDACTED:private-key]"


def test_text_becomes_storable():
    token = "ghp_" + noise(36)
    assert redact(f"a\0b \ud83d {token[:9]}\0{token[9:]}") == "ab \ufffd [REDACTED:github-token]"
    assert redactor.shortened("\ud83d\0" * 500, 100).encode().count(b"\0") == 0


def test_an_excerpt_keeps_both_ends_and_counts_the_rest():
    head, note, tail = redactor.shortened("é" * 5000 + "z" * 5000, 200).split("\n")
    assert (set(head), set(tail)) == ({"é"}, {"z"})
    assert note == f"[… {10_000 - len(head) - len(tail):,} characters cut …]"
    assert 190 <= len(head + note + tail) <= 200
    assert redactor.shortened("short", 200) == "short"


def test_own_patterns_apply_everywhere_but_in_replacements():
    own = Redactor([r"ACME-\d+", "RED", r"(?s)<plan>.*?</plan>"])
    assert own.redact("ACME-12 " * 2000) == "[REDACTED:custom] " * 2000
    assert "merger" not in own.shortened("<plan>\n" + "merger\n" * 500 + "</plan>", 100)


def test_a_pattern_that_would_backtrack_for_ever_is_harmless():
    assert Redactor(["(a+)+b"]).redact("a" * 5000) == "a" * 5000


def test_text_that_uncovers_secrets_without_end_is_replaced_whole():
    assert Redactor([r"\ba"]).redact("a" * 100) == "[REDACTED:text]"


@pytest.mark.parametrize("pattern", ["(unclosed", "(?<=a)b", "x*"])
def test_a_bad_pattern_is_named(pattern):
    with pytest.raises(HarvestError) as raised:
        Redactor(["fine", pattern])
    assert pattern in str(raised.value)


@pytest.mark.parametrize(
    "place",
    [
        "see /Users/{}/shop.",
        "in /home/{}.",
        "file:///home/{}/a",
        r"C:\Users\{}\shop",
        r"c:\\users\\{}\\shop",
        "/mnt/c/Users/{}/shop",
        r"a\n\/home\/{}\/shop",
        "%2FUsers%2F{}%2Fshop",
        "projects/-Users-{}-shop",
        "projects/C--Users-{}-shop",
    ],
)
def test_home_names_are_hidden(place):
    assert without_home_names(place.format("zoë")) == place.format("user")


def test_only_home_folders_lose_their_name():
    assert without_home_names(r"C:\Users\Ada Lovelace\shop") == r"C:\Users\user\shop"
    ordinary = "src/home/index.ts https://example.com/home/about go-home-now"
    assert without_home_names(ordinary) == ordinary
