from aidaemon.core.people import OWNER
from aidaemon.features.history import Recall
from tests.harness import eventually


async def test_a_schedule_made_with_no_daemon_fires_once_there_is_one(site):
    added = await site.cli("schedules", "add", "tea", "every 1h", "--text", "Tea is ready")
    assert added.out.startswith("Scheduled tea. Next run: 20")
    assert "No daemon is running" in added.err
    site.clock.ahead = 3600
    await site.start()

    async def said():
        return (await site.app.operations.offered(Recall).search(OWNER, "tea")).text

    assert (await eventually(said)).splitlines()[1:] == ["Assistant: Tea is ready"]

    assert (await site.cli("schedules", "pause", "tea")).out == "Paused tea.\n"
    assert "every 1h  paused" in (await site.cli("schedules")).out
    resumed = await site.cli("schedules", "resume", "1")
    (listed,) = (await site.cli("schedules", "list", "--json")).json
    assert listed["next_run"] in resumed.out
    assert resumed.err == ""
    assert (await site.cli("schedules", "delete", "tea")).out == "Deleted tea.\n"
    assert await site.operation("schedules.list") == []
