"""Every operation refuses a member, unless it is listed here as theirs too."""

import inspect

from aidaemon.core.errors import Forbidden
from aidaemon.core.people import Actor
from tests.harness import opened

MEMBER = Actor("telegram:2", "member", account="telegram:2")
# Each keeps to the asker's own scope, or shows what the prompt would.
FOR_MEMBERS = {
    "backgroundjobs": "list output stop",
    "candidates": "improve list reject show",
    "disk": "clear_here here",
    "erasing": "erase_here",
    "learning": "evidence_for learn overview procedures",
    "memory": "add facts forget remember",
    "monitor": "status",
    "projectoverview": "faults_of list show",
    "projects": "choose",
    "recall": "preview search",
    "routing": "complete_index forget_examples list_examples route",
    "schedules": "create delete list pause resume revoke show update",
    "skills": "list show",
    "tasks": "list plan resume show start start_in",
}


async def test_an_operation_is_an_owners_unless_it_is_listed(site):
    site.write_skill("x")
    admitted = set()
    async with opened(site.config_file, "command") as app:
        for name, operation in app.operations.all().items():
            _, *parameters = inspect.signature(operation).parameters.values()
            needed = [1 if p.annotation is int else "x" for p in parameters if p.default is p.empty]
            try:
                await operation(MEMBER, *needed)
            except Forbidden:
                continue
            except Exception:  # noqa: BLE001 (it got past the check of rights)
                pass
            admitted.add(name)
    assert admitted == {
        f"{of}.{name}" for of, names in FOR_MEMBERS.items() for name in names.split()
    }
