"""Steps that the tests of receiving from Slack and of sending to it share."""

from aidaemon.core.turns import Address
from aidaemon.store import outbox
from tests.fakes.slack_workspace import BOT, OWNER
from tests.harness import eventually

HERE = Address("slack", OWNER)
AT = f"<@{BOT}>"


async def start(site):
    await site.start()
    await eventually(lambda: site.app.vitals["slack"].state == "up")


async def sent(slack, count):
    await eventually(lambda: len(slack.sent) >= count)
    return slack.sent[count - 1]


async def settled(site, slack):
    """Every event is acknowledged and every chunk delivered."""
    await eventually(lambda: not slack.unacknowledged)

    async def empty():
        waiting = await site.app.db.read(outbox.addresses)
        return all(address.channel != "slack" for address in waiting)

    await eventually(empty)
