"""Where a background job may be started, and how many."""

from collections import Counter
from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.core.errors import Busy, Forbidden
from aidaemon.core.shares import has_room
from aidaemon.core.tools import ToolContext
from aidaemon.engine.origins import Origins
from aidaemon.features.jobs import store
from aidaemon.features.jobs.news import ENDED
from aidaemon.store import turns

# Jobs that the turns which follow jobs may start, for each message from a person.
MAX_CHAIN = 5
# Everyone together may run this many times what one person may.
_PEOPLE = 4
_INSTEAD = (
    "Nothing was run. Leave out `background` and set `timeout_secs`. To try a server, start it "
    "with & and use it in the same command."
)


@dataclass(frozen=True)
class Rules:
    origins: Origins
    most_each: int
    # Not in a process that serves one command and then ends.
    daemon_stays: bool

    def check(self, db: Connection, context: ToolContext, run: str) -> str:
        """Raises unless this turn may start one. Gives the chain that it would belong to."""
        if not self.most_each:
            raise Forbidden(f"Background jobs are off (sandbox.max_background). {_INSTEAD}")
        if not self.daemon_stays:
            raise Forbidden(
                "No daemon is running, so a background job would end with this answer. The user "
                f"can start one with `aidaemon run`. {_INSTEAD}"
            )
        chain = self._chain(db, context)
        running = [job for job in store.running(db) if job.run == run]
        actor, held = context.actor, Counter(job.person for job in running)
        if held[actor.person] >= self.most_each:
            own = ", ".join(str(job.id) for job in running if job.person == actor.person)
            raise Busy(
                f"This user already runs as many background jobs as one may (sandbox."
                f"max_background): {own}. Wait for one to end, or stop one. One in another "
                "conversation is for the user to stop, with `/jobs stop ID`."
            )
        if not has_room(actor, _PEOPLE * self.most_each, len(running), held):
            raise Busy(f"Other people's background jobs leave no room for now. {_INSTEAD}")
        return chain

    def _chain(self, db: Connection, context: ToolContext) -> str:
        turn = turns.get(db, context.turn_id)
        if turn and turn.message.origin.kind == ENDED:
            if store.length_of(db, chain := turn.message.origin.details) >= MAX_CHAIN:
                raise Forbidden(
                    f"{MAX_CHAIN} more jobs have followed from one message, which is the limit. "
                    "Tell the user how things stand. Their next message can start more."
                )
            return chain
        if not (turn and self.origins.of(turn.message).is_chat):
            raise Forbidden(
                "A background job needs a chat to come back to when it ends, such as `aidaemon "
                f"chat` or `aidaemon ask --conversation NAME`, and this is none. {_INSTEAD}"
            )
        return ""
