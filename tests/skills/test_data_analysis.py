import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from aidaemon.skills.sources import builtin_folder

SCRIPT = builtin_folder() / "data-analysis" / "scripts" / "analyze.py"
SALES = (
    "Date,Region,Amount\n2024-01-15,North,1200.50\n2024-02-20,South,300\n"
    "2024-02-21,South,\n2024-04-03,North,-100.25\n"
)
GERMAN = (
    "Date;Region;Amount\n15.01.2024;North;1.200,50 €\n20.02.2024;South;300,00 €\n"
    "21.02.2024;South;\n03.04.2024;North;-100,25 €\n"
)
AMERICAN = (
    'Date,Region,Amount\n1/15/24,North,"$1,200.50"\n"Feb 20, 2024",South,$300\n'
    "2/21/24,South,N/A\n4/3/24,North,($100.25)\n"
)
FIGURES = "count 3, missing 1, sum 1400.25, mean 466.75, median 300, min -100.25, max 1200.5"


def run(content, *options):
    if content is not None:
        Path("sales.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    command = [sys.executable, "-B", SCRIPT, "sales.csv", *options]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def report(content, *options):
    done = run(content, *options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_file_name_is_enough():
    assert report(SALES).splitlines() == [
        "sales.csv: 4 rows, 3 columns",
        "Date [date]: count 4, missing 0, from 2024-01-15 to 2024-04-03",
        "Region [text]: count 4, missing 0, distinct 2, top: North (2), South (2)",
        f"Amount [number]: {FIGURES}",
        "Sum of Amount by Region:",
        "  North: 1100.25",
        "  South: 300",
        "chart.png: Sum of Amount by Region",
    ]
    with Image.open("chart.png") as chart:
        assert (chart.format, chart.getpixel((400, 185))) == ("PNG", (0x2F, 0x6F, 0xDE))


SAVED = {
    "American": (AMERICAN, "Amount ($)"),
    "German": (GERMAN.encode("cp1252"), "decimal commas"),
    "titles": (f"Sales, 2024\nMade:;1 May 2024\n;;\n{GERMAN}", "lines 1, 2 as a title"),
    "sep line": (f"\ufeffsep=;\r\n{GERMAN}", "Amount (€)"),
    "UTF-16 with tabs": (SALES.replace(",", "\t").encode("utf-16"), "tabs"),
    "totals": (f"{SALES}Total,,1400.25\n\nSource: books\n", "line 6 as totals"),
    "bare totals": (f"{SALES},,1400.25\n", "line 6 as totals"),
    "ragged": (SALES.replace("South,\n", "South\n\n").replace("300", "300,x"), "on line 3"),
    "units": (SALES.replace("Amount\n", "Amount\n,,EUR\n"), "line 2 as units"),
    "pasted": (f"```csv\n{SALES.replace('300', '３００')}```\n", "4 rows"),
    "no header": (SALES.partition("\n")[2], "no header"),
}


@pytest.mark.parametrize(("content", "told"), SAVED.values(), ids=SAVED)
def test_it_reads_files_as_people_save_them(content, told):
    text = report(content)
    assert FIGURES in text
    assert "from 2024-01-15 to 2024-04-03" in text
    assert told in text


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Zürich", "cp1252"), ("Łódź", "cp1250"), ("Москва", "cp1251"), ("東京", "cp932")],
)
def test_it_reads_windows_encodings(name, encoding):
    assert f"{name}: 1100.25" in report(SALES.replace("North", name).encode(encoding))


def test_it_says_what_is_ambiguous_and_can_be_corrected():
    content = "Day;Amount\n01/02/2024;1.234\n03/04/2024;2.000\n"
    guessed = report(content)
    assert all(part in guessed for part in ("sum 3234", "--decimal point", "--dates mdy"))
    told = report(content, "--decimal", "point", "--dates", "mdy")
    assert "sum 3.234" in told
    assert "from 2024-01-02" in told
    assert "ambiguous" not in told


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (SALES, ["--by", "date", "--stat", "max"], "2024-01: 1200.5\n  2024-02: 300\n"),
        (SALES, ["--columns", "amount"], "chart.png: Distribution of Amount"),
        (SALES, ["--columns", "Region"], "Rows by Region:\n  North: 2"),
        ("Amount\n1,5\n2,25\n", [], "sum 3.75"),
        ("Land,2023,2024\nA,1,2\nB,3,4\n", [], "2024 [number]: count 2, missing 0, sum 6"),
        ("Zip,Share\n01234,10%\n01234,20%\n98765,5%\n", [], "01234: 15\n"),
        ("Firm,Town,Cost\nTotal,Paris,5\nShell,London,7\n", [], "sum 12"),
        ("a,b\nx,1\nx,2\ny,3\ny,soon\n", [], 'unreadable on line 5 ("soon")'),
        ("Date,b\n45306,1\n45307,2\n", [], "from 2024-01-15 to 2024-01-16"),
        ("a,b\nx,$1\ny,€2\n", [], "mixes $ and €"),
    ],
)
def test_options_and_odd_columns(content, options, expected):
    assert expected in report(content, *options)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (None, [], "No such file"),
        ("\n\n", [], "empty"),
        ("a,b\n", [], "no rows"),
        (b"PK\x03\x04sheet", [], "Save the sheet as CSV"),
        (bytes(range(256)), [], "binary"),
        ('a,b\n"x,1\ny,2\n', [], "line 2 is never closed"),
        ("a,b\nx,1,5\ny,2,5\n", [], "more cells than the header"),
        (SALES, ["--by", "Town"], "Choose from: Date, Region, Amount"),
    ],
)
def test_bad_input_names_its_cause(content, options, cause):
    done = run(content, *options)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
