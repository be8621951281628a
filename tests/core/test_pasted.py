"""What an import takes out of a person's text, and what it must leave."""

import pytest

from aidaemon.core.pasted import without_pasted_secrets
from aidaemon.core.secrets import REDACTED, Redactor


@pytest.mark.parametrize(
    "text",
    [
        "Use sorted(rows, key=len), or key=str.lower, or key=lambda row: row[0]",
        "max(a,key=itemgetter(1)) and sort --key=2,2 take key=value pairs",
        "id = Column(Integer, primary_key=True); cache_key=user_profile",
        "<li key={item.id}> and https://x.test/?token={token}&api_key=$API_KEY",
        "connect(password=password, token=args.token, secret=None, api_key=openaiKey)",
        'token = tokens[0]; api_key = os.environ["KEY_2"]; password=getpass()',
        "if token==expected: pass",
        "The password is wrong, and the secret is patience.",
        "from huggingface_hub import hf_raise_for_status",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_HERE",
        "postgres://user:password@db/x or postgres://${USER}:${PASSWORD}@db/x",
        "Since 9fceb02d0ae598e95dc970b74767f19372d61af8",
    ],
)
def test_code_and_prose_stay(text):
    assert without_pasted_secrets(text, Redactor()) == text


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("Say {} twice", "known-to-the-config"),
        ("https://x.test/?key={}&page=2", "zz81hd72hs9dk20dl1"),
        ("WIFI_KEY={}", "hunter22"),
        ("connect(user=me, password={})", "opensesame"),
        ("f(key=len,token={},n=1)", "abc123xyz"),
        ("token=login(password={})", "1234"),
        ("SECRET_KEY={}", "django-insecure-a!b#c"),
        ("The wifi password is {}.", "Tr0ub4dor&3"),
        ("password: {}", "$uper5ecret"),
        ('{{"token":"{}","page":2}}', "abc1(def"),
        ("postgres://{}@db/x", "me:opensesame"),
        ("Bearer {}", "aB3dE5gH7jK9aB3dE5"),
        ("Try {} now", "sk-abcdefghijklmnop1234"),
        ("Try {} now", "ghp_" + "aB3dE5gH7jK9" * 3),
        ("Try {} now", "AKIAABCDEFGHIJKLMNOP"),
        ("{}-----", "-----BEGIN PRIVATE KEY-----\nMIIE\n-----END PRIVATE KEY"),
    ],
)
def test_a_secret_goes_and_nothing_else_even_at_a_second_pass(around, secret):
    text, redactor = around.format(secret), Redactor(["known-to-the-config"])
    for _ in range(2):
        text = without_pasted_secrets(text, redactor)
        assert text == around.format(REDACTED)
