"""What `doctor` says of the skills."""

from collections.abc import AsyncIterator

from aidaemon.config.load import Config
from aidaemon.core.people import OWNER
from aidaemon.core.text import counted
from aidaemon.features.library.operations import Skills
from aidaemon.ui.findings import Finding

_MOST_PROBLEMS = 25


async def check_skills(config: Config, skills: Skills) -> AsyncIterator[Finding]:
    if not config.settings.skills.enabled:
        yield Finding("skills", "ok", "turned off by [skills] enabled")
        return
    rows = await skills.list(OWNER)
    enabled = counted(sum(row.status == "enabled" for row in rows), "skill")
    yield Finding("skills", "ok", f"{enabled} enabled; the library is {config.library_dir}")
    if config.settings.skills.dir and not config.library_dir.exists():
        yield Finding("skills", "warning", f"{config.library_dir} doesn't exist. Check skills.dir.")
    problems = [
        Finding("skills", "error" if row.status == "broken" else "warning", problem)
        for row in sorted(rows, key=lambda row: row.status != "broken")
        for problem in row.problems
    ]
    for problem in problems[:_MOST_PROBLEMS]:
        yield problem
    if rest := len(problems[_MOST_PROBLEMS:]):
        yield Finding("skills", "warning", f"{rest:,} more; see `aidaemon skills list --json`.")
