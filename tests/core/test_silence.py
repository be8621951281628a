import pytest

from aidaemon.core.silence import beside_silence
from aidaemon.core.turns import SILENT

UP = "All services are up."
DRESSED = [
    *(SILENT, f"{SILENT}.", f"**{SILENT}**", f"`{SILENT}`.", f"[{SILENT}]", f'"{SILENT}"'),
    *(SILENT.lower(), SILENT.replace("_", r"\_"), f"**Status:** {SILENT}", f"_{SILENT}_"),
]
BLOCKS = [f"```\n{SILENT}\n```", f"```text\n{SILENT}\n```", f"> {SILENT}", f"## {SILENT}"]


@pytest.mark.parametrize("marker", DRESSED + BLOCKS)
def test_the_marker_is_silent_alone_and_at_either_end(marker):
    assert beside_silence(f" {marker}\n") == ""
    assert beside_silence(f"{UP}\n\n{marker}") == UP
    assert beside_silence(f"{marker}\n{UP}") == UP


@pytest.mark.parametrize("marker", DRESSED)
def test_it_may_be_a_sentence_of_its_own(marker):
    assert beside_silence(f"{UP} {marker}") == UP
    assert beside_silence(f"{marker} - {UP}") == UP


@pytest.mark.parametrize("answer", ["", " \n", "Nothing to report.", f"- {SILENT}"])
def test_so_is_an_answer_with_nothing_in_it(answer):
    assert beside_silence(answer) == ""


@pytest.mark.parametrize(
    "report",
    [
        f"The site is down, so I won't answer {SILENT}.",
        f"{SILENT} would be wrong: the site is down.",
        f"`{SILENT}` is all that the page says now.",
        f"The site is down.\n{SILENT}\nwas its last log line.",
        f"The site is down. Its log ends with:\n```\n{SILENT}\n```",
        f"The job crashed.\n```\nexit 1\n{SILENT}\n```",
        f"Backup: failed\nDisk: {SILENT}",
        f"- Backup failed\n- {SILENT}",
        f"## Backup\nFailed.\n## Disk\n{SILENT}",
        f"**Backup**\nFailed.\n\n**Disk**\n{SILENT}",
        f"{SILENT}_YET is the new status.",
        "The backup failed. Otherwise nothing to report.",
        "👍",
    ],
)
def test_a_report_that_mentions_it_is_sent(report):
    assert beside_silence(report) is None
