import pytest

from aidaemon.core.secrets import Redactor, secret_values


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        ("hunter2", "Wrong: hunter2.", "Wrong: [redacted]."),
        ("4821", "pin=4821, in 4821, pin=48210", "pin=[redacted], in 4821, pin=48210"),
        ("1.0", "v 1.0", "v 1.0"),
        ("48214821", "order 48214821", "order [redacted]"),
        ("xKqZp", "(xKqZp)", "([redacted])"),
        (
            "tiger",
            "A tiger. Bearer tiger, PW_KEY=tiger",
            "A tiger. Bearer [redacted], PW_KEY=[redacted]",
        ),
        ("none", "There is none, nonetheless.", "There is none, nonetheless."),
        ("ollama", "ollama answered 500", "ollama answered 500"),
        ("EMPTY", "EMPTY x", "EMPTY x"),
        ("x", "x = 1", "x = 1"),
    ],
)
def test_a_short_secret_is_hidden_and_ordinary_words_are_not(secret, text, shown):
    assert Redactor([secret]).known(text) == shown


def test_a_short_setting_is_no_secret():
    variables = {"MAX_TOKENS": "4096", "AUTH_ENABLED": "true", "DB_PIN": "4821", "SEED": "100"}
    assert set(secret_values(variables)) == {"4821"}
    assert set(secret_values({"WALLET_SEED": "oak elm ash"})) == {"oak elm ash"}
