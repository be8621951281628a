import importlib
import io
import re
import sys
import zipfile
from contextlib import redirect_stdout
from datetime import date
from pathlib import Path
from unittest.mock import patch

import pytest
from PIL import Image

from aidaemon.skills.sources import builtin_folder

SCRIPTS = builtin_folder() / "data-analysis" / "scripts"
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


def report(content, *options, chart=False):
    """Runs the script in this process. Drawing is slow, so few tests ask for it."""
    if content is not None:
        Path("sales.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with patch.multiple(sys, path=[str(SCRIPTS), *sys.path], dont_write_bytecode=True):
        script = importlib.import_module("analyze")
    with (
        patch.object(sys, "argv", ["analyze.py", "sales.csv", *options]),
        patch.object(script, "draw", script.draw if chart else lambda *_: None),
        redirect_stdout(io.StringIO()) as out,
    ):
        script.main()
    return out.getvalue()


def test_a_file_name_is_enough():
    assert report(SALES, chart=True).splitlines() == [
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
        assert (chart.format, chart.getpixel((400, 185))[:3]) == ("PNG", (0x2F, 0x6F, 0xDE))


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
    [
        ("Zürich", "cp1252"),
        ("Łódź Śródmieście", "cp1250"),
        ("Москва", "cp1251"),
        ("東京", "cp932"),
        ("Timişoara Piteşti Brăila", "cp1250"),
        ("Þórshöfn Ísafjörður", "cp1252"),
    ],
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
        (SALES, ["--columns", "Region"], "Rows by Region:\n  North: 2"),
        ("Amount\n1,5\n2,25\n", [], "sum 3.75"),
        ("Land,2023,2024\nA,1,2\nB,3,4\n", [], "2024 [number]: count 2, missing 0, sum 6"),
        ("Zip,Share\n01234,10%\n01234,20%\n98765,5%\n", [], "01234: 15\n"),
        ("Firm,Town,Cost\nTotal,Paris,5\nShell,London,7\n", [], "sum 12"),
        ("a,b\nx,1\nx,2\ny,3\ny,soon\n", [], 'unreadable on line 5 ("soon")'),
        ("Date,b\n45306,1\n45307,2\n", [], "from 2024-01-15 to 2024-01-16"),
        ("Firm,n,b\nShell,1,100\nBP,2,80\nTotal,3,250\n", [], "sum 430"),
        ("Firm,Price,b\nShell,1,100\nBP,2,80\nTotal,1.5,180\n", [], "sum 180"),
        ("Ticket,Noise\nCR-1042,85 dB\nCR-7,60 dB\n", [], "CR-7 (1)\nNoise [text]"),
        ("| a | b |\n|---|--:|\n| x | 1 |\n| y | 2 |\n", [], "2 rows, 2 columns"),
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
    with pytest.raises(SystemExit, match=cause):
        report(content, *options)


def rows(text):
    return "Name,Amount\n" + text.replace(" / ", "\n")


@pytest.mark.parametrize(
    ("lines", "total", "told"),
    [
        ("Shell,100 / Total,250 / BP,80", 430, 'counted line 3 ("Total | 250") as data'),
        ("Shell,100 / BP,80 / Total,250", 430, "counted line 4"),
        ("Shell,100 / Total,180 / BP,80", 360, "counted line 3"),
        ("Shell,100 / Total,100 / BP,80", 280, "counted line 3"),
        ("Shell,100 / Total,250 / BP,80 / Total,430", 430, "line 5 as totals, being the sum"),
        ("Total,180 / Shell,100 / BP,80", 180, "line 2 as totals"),
        ("a,1 / b,2 / Subtotal,3 / c,5 / Subtotal,5 / Grand total,8", 8, "4, 6, 7 as totals"),
        ("Total A,3 / a,1 / b,2 / Total B,9 / c,4 / d,5", 12, "lines 2, 5 as totals"),
        ("a,33.33 / b,33.33 / c,33.33 / Sum,100", 99.99, "line 5 as totals"),
        ("a,1 / b,2 / c,3", 6, "counted line 4"),
        ("a,1 / b,2 / ,3 / c,5", 11, "(missing): 3"),
        (
            "A,n/v / B,5 / C,7",
            12,
            '3 rows, 2 columns\nNote: Amount is unreadable on line 2 ("n/v")',
        ),
        ("A,kg / B,5", 5, "2 rows"),
        (",n/v / B,5 / C,7", 12, "3 rows"),
        ("a,5 / b,7 / New York City,", 12, "3 rows"),
        ("NA,5 / EU,7", 12, "NA: 5"),
        ("a,1400.00 Cr / b,30.00 Dr", 1370, "credits (Cr) as positive and debits (Dr) as negative"),
        ('a,"CR $1,400" / b,30DB / c,5 (Dr.) / d,1.00 D', 1364, "(Cr) as positive"),
        ("a,100.00 / b,30.00 CR", 70, "Unmarked amounts count as Dr"),
        ("a,100 / b,30- / c,(5) / d,▲5 / e,$ - / f,12.-", 72, "count 6"),
        ("Café,1 / Cafe\u0301,2 / CAFÉ,4 / Tea,9", 16, 'merged: "Café" and "CAFÉ"'),
        ("Café,1 / Cafe\u0301,2 / CAFÉ,4 / Tea,9", 16, "  Café: 7\n"),
        ("New York,1 /  New\xa0 York ,2 / NewYork,4", 7, 'apart: "New York" and "NewYork"'),
    ],
)
def test_no_row_is_lost_or_counted_twice(lines, total, told):
    text = report(rows(lines))
    assert f"sum {total}," in text
    assert told in text


@pytest.mark.parametrize(
    ("lines", "options", "expected"),
    [
        ("Shell,100 / BP,80 / Total,180", ["--keep", "4"], "sum 360"),
        ("Shell,100 / BP,80 / Total,250", ["--skip", "4"], "sum 180"),
        ("a,1400.00 Cr / b,30.00 Dr", ["--positive", "dr"], "sum -1370"),
        ("ab,1 / AB,2 / c,4", ["--exact"], "AB: 2\n  ab: 1"),
    ],
)
def test_each_guess_can_be_overruled(lines, options, expected):
    assert expected in report(rows(lines), *options)


@pytest.mark.parametrize(
    ("content", "options", "title"),
    [
        (SALES, ["--columns", "amount"], "Distribution of Amount"),
        (f"{SALES},North,1\n", ["--per", "month"], "Sum of Amount by month of Date"),
        ("$\\a{$,b\n$\\frac{$,1\n東京 $5_^$,2\n", [], "Sum of b by $\\a{$"),
    ],
)
def test_charts_take_text_as_it_is(content, options, title):
    assert f"chart.png: {title}\n" in report(content, *options, chart=True)
    assert Path("chart.png").read_bytes().startswith(b"\x89PNG")


def workbook(calculated=True):
    from openpyxl import Workbook

    book = Workbook()
    book.active.append(["Read me first"])
    sales, costs, old = map(book.create_sheet, ("Sales", "Costs", "Old"))
    for row in (
        ["Sales, 2024"],
        [],
        ["Date", "Region", "Share", "Amount"],
        [date(2024, 1, 15), "North", 0.25, 1.234],
        [date(2024, 2, 20), None, 0.5, "=100*3"],
        [date(2024, 4, 3), "South", 0.25, 50],
        ["Total", None, 1, "=SUM(D4:D6)"],
    ):
        sales.append(row)
        sales.cell(sales.max_row, 3).number_format = "0%"
    sales.merge_cells("B4:B5")
    sales.row_dimensions[6].hidden = True
    sales["XFD1048576"].number_format = "0"
    for row in (["Item", "Cost"], ["Rent", 70], ["Refund", 20]):
        costs.append(row)
        old.append(row)
    costs["B2"].number_format, costs["B3"].number_format = '0.00" Dr"', '0.00" Cr"'
    old.sheet_state = "hidden"
    book.save(written := io.BytesIO())
    results = iter([b"<v>300</v>", b"<v>351.234</v>"])
    with zipfile.ZipFile(written) as source, zipfile.ZipFile(saved := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            copy.writestr(
                name, re.sub(rb"<v ?/>|<v></v>", lambda _: next(results), source.read(name))
            )
    return (saved if calculated else written).getvalue()


def test_every_sheet_of_a_workbook_is_read_or_named():
    text = report(workbook())
    for part in (
        'sheet "Sales": 3 rows, 4 columns',
        'line 1 as a title ("Sales, 2024")',
        "line 7 as totals",
        "hidden or filtered rows were counted too: line 6",
        "from 2024-01-15 to 2024-04-03",
        "Share (%) [number]: count 3, missing 0, sum 100,",
        "North: 301.234\n  South: 50",
        "Cost [number]: count 2, missing 0, sum -50,",
        'sheet "Sheet" was left out',
        'sheet "Old" was left out: it is hidden',
    ):
        assert part in text
    assert "ambiguous" not in text
    assert report(None, "--sheet", "old").startswith('sales.csv, sheet "Old": 2 rows')


def test_formulas_that_were_never_calculated_are_noted():
    assert "formulas on lines 5, 7 have no saved result" in report(workbook(calculated=False))


def test_pounds_saved_on_windows_are_summed():
    assert "sum 7" in report("Item,Price\nTea,£3\nJam,£4\n".encode("cp1252"))
