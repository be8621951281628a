"""Where no sandbox works, each job needs a yes of its own from an owner. No grant counts."""

from collections.abc import Iterable
from dataclasses import replace

from aidaemon.core.confinement import NOT_CONFINED
from aidaemon.core.errors import Forbidden
from aidaemon.core.packages import Package
from aidaemon.core.text import fenced, span
from aidaemon.core.tools import Question
from aidaemon.features.scripts.call import Call

EXPOSED = (
    "This conversation holds text from outside, such as a fetched page, which may have prompted "
    "this."
)


def without_sandbox(call: Call) -> Call:
    """Refused here, so that no owner is asked about what can't run."""
    if not call.context.actor.is_owner:
        raise Forbidden("No sandbox works on this machine, so only an owner can run anything.")
    if call.context.home:
        raise Forbidden("No sandbox works on this machine, and a test runs nothing without one.")
    # One that asked for the host keeps its meaning: nothing of any skill, and the user's HOME.
    place = call.place if call.leaves_sandbox else replace(call.place, confined=False)
    return replace(call, place=place, no_sandbox=True)


def question(call: Call, added: Iterable[Package]) -> Question | None:
    """None once the owner has said yes to this very call, on these terms."""
    terms = _terms(call, added)
    if any(text.startswith(terms) for text in call.context.agreed):
        return None
    return Question(terms + (call.command and f"\n\nIt wants to run:\n\n{fenced(call.command)}"))


def _terms(call: Call, added: Iterable[Package]) -> str:
    place, skill = call.place, call.place.skill
    packages = {*place.packages, *(one.requirement for one in (*added, *call.packages))}
    given = {
        "Packages, installed unconfined too if missing": (
            () if call.leaves_sandbox else sorted(packages)
        ),
        "Changed since it was installed": place.changed[:20],
        "Variables": place.settings,
        "Secrets, which it gets as they are": place.secrets,
    }
    facts = [
        f"- {title}: {', '.join(f'`{item}`' for item in items)}"
        for title, items in given.items()
        if items
    ]
    if skill:
        files = f"`{skill.folder or skill.file}` (hash {place.hash[:12]})"
        facts.insert(0, f"- For the {skill.source} skill {skill.name}: {files}")
    if call.background:
        facts.append(f"- It goes on in the background, for up to {span(call.seconds)}")
    paragraphs = [
        f"{'Run this' if call.command else 'Install these'} without a sandbox? {NOT_CONFINED}",
        "\n".join(facts),
        EXPOSED if call.exposed else "",
        "A yes is for this one run. `aidaemon doctor` says how to get a sandbox.",
    ]
    return "\n\n".join(filter(None, paragraphs))
