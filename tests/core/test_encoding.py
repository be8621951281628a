import gzip
import random
import subprocess
import sys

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
        ("cp1250", "Verifică şi corectează greşelile din ţară"),
        ("cp1250", "Şedinţă în Bucureşti"),
        ("cp1250", "Ellenőrzi a kódot és javít"),
        ("cp1252", "Þýðir texta á íslensku og leiðréttir villur"),
        ("cp1252", "Það er góð hugmynd"),
        ("cp1257", "Patikrina kodą ir siūlo pataisymų"),
        ("cp1255", "בודק את הקוד ומציע תיקונים"),
        ("cp1254", "Değişiklikleri gözden geçir"),
        ("cp1251", "ревью"),
        ("cp1251", "Обзор кода"),
        ("cp1251", "Пишу музыку"),
        ("cp1251", "Перевірка рахунків і звітів"),
        ("koi8_r", "Проверка кода и отчетов"),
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


@pytest.mark.parametrize(
    ("codec", "table"),
    [
        ("cp1252", "Item,Price\nTea,£3\nJam,£4\n"),
        ("cp1252", "Name,City\nJohn,London\nHélène,Genève\nBob,Tromsø\n"),
        ("cp1252", "Nafn,Upphæð\nÞórður,3\nGuðrún,4\n"),
        ("cp1250", "Name,City\nAna,Braşov\nIon,Constanţa\nMară,Iaşi\n"),
        ("cp1250", "Miasto,Suma\nŁódź,3\nGdańsk,4\nWrocław,5\n"),
        ("cp1250", "Město,Cena\nPlzeň,3\nČeské Budějovice,4\n"),
    ],
)
def test_a_table_with_few_letters_to_go_by(codec, table):
    assert decode_text(table.encode(codec)) == table


def test_a_stray_byte_spoils_only_itself():
    assert decode_text("Café crème à Zürich".encode() + b"\x92") == "Café crème à Zürich\ufffd"


def test_a_code_page_is_found_after_much_ascii():
    text = "abc,1\n" * 60_000 + "Проверка кода и отчетов"
    assert decode_text(text.encode("cp1251")) == text


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["pandas>=2\n", f"note: {'ありがとう' * 9} and so on and so on\n"])
def test_wide_text_that_looks_like_ascii(codec, text):
    assert decode_text(text.encode(codec)) == text


@pytest.mark.parametrize("text", ["a+AGE-b ~{x~}", "BM\x1b[1m", '<meta charset="koi8-r">é', "Ã©"])
def test_valid_utf8_is_never_guessed_at(text):
    assert decode_text(text.encode()) == text


def test_utf8_does_not_load_the_detector():
    code = (
        "import sys, aidaemon.daemon; from aidaemon.core.encoding import decode_text; "
        "decode_text('\\ufeff\\xe9'.encode()); sys.exit('chardet' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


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
