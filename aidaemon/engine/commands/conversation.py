"""Commands that steer a conversation."""

import re
from dataclasses import dataclass
from datetime import tzinfo

from aidaemon.core.errors import Conflict, NotFound
from aidaemon.core.text import counted
from aidaemon.core.turns import Decision, Turn
from aidaemon.engine.approvals import Approvals, confirmation
from aidaemon.engine.commands.table import AsChat, command
from aidaemon.engine.conversations import Conversations
from aidaemon.engine.explain import explain
from aidaemon.engine.inbox import Inbox
from aidaemon.llm.models import Models


@dataclass(frozen=True)
class ConversationCommands:
    conversations: Conversations
    models: Models
    inbox: Inbox
    approvals: Approvals
    timezone: tzinfo

    @command("new [MESSAGE]", "Start a fresh conversation; facts are kept")
    async def _new(self, turn: Turn, argument: str) -> str | AsChat:
        await self.approvals.cancel_for(turn)
        await self.conversations.start_afresh(turn)
        return AsChat(argument) if argument else "This is a new conversation."

    @command("stop [WHO]", "Stop what is running or waiting", urgent=True)
    async def _stop(self, turn: Turn, argument: str) -> str:
        # Any other words, as in "/stop please", name nobody.
        if argument == "members" or re.fullmatch(r"[a-z]+:\S.*", argument):
            return f"Stopped {counted(await self.inbox.stop_all(argument, turn), 'message')}."
        return await self.inbox.stop_here(turn)

    @command("why", "Explain the last answer: skills, tools and tokens")
    async def _why(self, turn: Turn, argument: str) -> str:
        last = await self.conversations.last_answer(turn)
        if last is None:
            return "There is nothing to explain yet. Send a message first."
        return explain(last, await self.conversations.branches(last), self.timezone)

    @command("approve [always] [ID]", "Allow the step that is waiting", urgent=True)
    async def _approve(self, turn: Turn, argument: str) -> str:
        words = argument.lower().split()
        approval_id = await self._approval(turn, "".join(w for w in words if w != "always"))
        decision: Decision = "always" if "always" in words else "once"
        resumed = await self._decide(turn, approval_id, decision)
        return confirmation(resumed, decision)

    @command("deny [ID]", "Refuse the step that is waiting", urgent=True)
    async def _deny(self, turn: Turn, argument: str) -> str:
        await self._decide(turn, await self._approval(turn, argument), "no")
        return "Denied."

    async def _decide(self, turn: Turn, approval_id: str, decision: Decision) -> Turn:
        resumed = await self.inbox.decide(turn.message.actor, approval_id, decision)
        if resumed.conversation_id == turn.conversation_id:
            turn.trace.resumed = resumed.id
        return resumed

    async def _approval(self, turn: Turn, argument: str) -> str:
        if argument:
            return argument
        pending = [approval.id for approval in await self.approvals.pending(turn.conversation_id)]
        if not pending:
            raise NotFound("Nothing is waiting for approval here.")
        if len(pending) > 1:
            raise Conflict(f"Several steps are waiting. Add the id of one: {', '.join(pending)}.")
        return pending[0]

    @command("model [NAME]", "Show the model, or change it here")
    async def _model(self, turn: Turn, argument: str) -> str:
        if argument:
            await self.conversations.set_model(turn, argument)
        if chosen := (await self.conversations.of(turn)).model:
            return f"This conversation uses {chosen}. `/model default` goes back."
        if not turn.message.actor.is_owner_in_private:
            return f"Model: {self.models.server.primary}."
        return f"Model: {self.models.describe()}."
