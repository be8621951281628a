import gzip
import random

import pytest

from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import InvalidInput

MIXED = "name: révision\nревью 代码 🙂\n"


@pytest.mark.parametrize("mark", ["", "\ufeff", "\ufeff\ufeff"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
def test_unicode_with_or_without_a_mark(codec, mark):
    assert decode_text((mark + MIXED).encode(codec)) == MIXED


@pytest.mark.parametrize("codec", ["utf-32-le", "utf-32-be"])
def test_utf32_is_not_taken_for_utf16(codec):
    assert decode_text(("\ufeff" + MIXED).encode(codec)) == MIXED


@pytest.mark.parametrize(
    ("codec", "words"),
    [
        ("cp1252", "révision"),
        ("cp1252", "Où est l’œuvre créée à Noël ?"),
        ("cp1252", "Größe prüfen"),
        ("cp1252", "¿Qué año es?"),
        ("cp1252", "Revisão de código"),
        ("cp1252", "It’s “fine” – 5 €"),
        ("cp1250", "Przegląd błędów"),
        ("cp1250", "Přehled změn a příkazů"),
        ("cp1254", "Değişiklikleri gözden geçir"),
        ("cp1251", "ревью"),
        ("cp1251", "Обзор кода"),
        ("cp1251", "Пишу музыку"),
        ("cp1251", "Бюджет"),
        ("cp1251", "ПРОВЕРКА ОТЧЁТОВ"),
        ("cp1251", "Перевірка рахунків і звітів"),
        ("koi8_r", "Проверка кода и отчетов"),
        ("cp866", "Проверка кода и отчетов"),
        ("gbk", "代码审查"),
        ("gbk", "检查代码，并给出修改建议。"),
        ("big5", "檢查程式碼的品質"),
        ("shift_jis", "コードを確認します"),
        ("euc_jp", "コードを確認します"),
        ("euc_kr", "코드를 검토하고 의견을 남깁니다"),
        ("cp1253", "Ελέγχει τον κώδικα και προτείνει διορθώσεις για κάθε αλλαγή"),
    ],
)
def test_short_text_in_a_legacy_code_page(codec, words):
    text = f"---\nname: sample\ndescription: {words}\n---\n"
    assert decode_text(text.encode(codec)) == text


def test_one_pasted_byte_does_not_spoil_utf8():
    assert decode_text("ревью caf".encode() + b"\xe9 ok") == "ревью café ok"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_line_ends_become_lf(end):
    assert decode_text(f"a{end}{end}b{end}".encode()) == "a\n\nb\n"


@pytest.mark.parametrize(("data", "text"), [(b"", ""), (b"a\n\x1a", "a\n"), (b"ab\n\0\0", "ab\n")])
def test_padding_is_dropped(data, text):
    assert decode_text(data) == text


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06", id="png"),
        pytest.param(gzip.compress(b"some text " * 50, mtime=0), id="gzip"),
        pytest.param(bytes(64), id="zeros"),
        pytest.param(random.Random(1).randbytes(4000), id="random"),
        pytest.param(b"\xff\xfe" + random.Random(1).randbytes(4000), id="random after a mark"),
    ],
)
def test_binary_is_refused(data):
    with pytest.raises(InvalidInput, match="binary"):
        decode_text(data)
