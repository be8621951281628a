"""How the turn goes that a schedule starts."""

from dataclasses import dataclass, replace
from sqlite3 import Connection

from aidaemon.core.channels import Outgoing
from aidaemon.core.events import Finished
from aidaemon.core.people import OWNER
from aidaemon.core.turns import SILENT, Address, Incoming, Origin, Turn
from aidaemon.engine.access import Access
from aidaemon.engine.delivery import Delivery
from aidaemon.engine.origins import OriginHandler
from aidaemon.features.schedules import store


@dataclass(frozen=True)
class ScheduledRun(OriginHandler):
    access: Access
    delivery: Delivery

    conversational = False

    def frame(self, origin: Origin, text: str) -> str:
        return (
            f"[The schedule {origin.title} is due. Do the following now. "
            f"If there is nothing to report, answer only {SILENT}.]\n\n{text}"
        )

    def asker(self, message: Incoming, sender: str) -> str:
        origin, actor = message.origin, message.actor
        if OWNER.may_read(actor.scope):
            return f"The schedule {origin.title}"
        return f"The schedule #{origin.reference} of {sender}"

    def settled(self, db: Connection, turn: Turn) -> str:
        origin, text = turn.message.origin, turn.reply
        if turn.trace.ending != "answered":
            text = f"The schedule {origin.title} did not finish. {text}"
        return "\n\n".join(filter(None, [origin.note, text]))

    def undelivered(self, db: Connection, turn: Turn, address: Address) -> None:
        """Each further run would be paid for and reach nobody."""
        schedule = store.get(db, int(turn.message.origin.reference))
        if schedule is None or schedule.paused:
            return
        note = "Its last reply could not be delivered."
        store.put(db, replace(schedule, paused=True, note=note))
        if self.access.private_address(db, schedule.person) != address:
            news = Outgoing(f"I paused the schedule {schedule.name}. {note}")
            self.delivery.tell(db, schedule.person, news)


class Reminder(ScheduledRun):
    """Its text is the reply itself."""

    repeatable = True

    def frame(self, origin: Origin, text: str) -> str:
        return f"[The reminder {origin.title} is due, and goes out as it is.]"

    def outcome(self, turn: Turn) -> Finished:
        return Finished(turn.message.text)
