"""Commands that report on the daemon itself."""

from dataclasses import dataclass, replace

from aidaemon.core.text import counted
from aidaemon.core.turns import Turn
from aidaemon.engine.commands.table import command
from aidaemon.engine.spending import Spending, Total
from aidaemon.engine.status import Monitor
from aidaemon.llm.models import Models


@dataclass(frozen=True)
class OverviewCommands:
    models: Models
    spending: Spending
    monitor: Monitor

    @command("cost", "Show the tokens used")
    async def _cost(self, turn: Turn, argument: str) -> str:
        parts = []
        for title, days in (("Today", 1), ("Last 30 days", 30)):
            totals = await self.spending.totals(turn.message.actor, days)
            tokens = sum(total.prompt_tokens + total.completion_tokens for total in totals)
            # A provider's name may be its address.
            each = map(_total, totals if turn.message.actor.is_owner_in_private else ())
            cached = sum(total.cached_tokens for total in totals)
            parts.append("\n".join([f"**{title}**: {tokens:,} tokens, {cached:,} cached", *each]))
        if limit := self.models.server.settings.daily_token_limit:
            left = max(limit - self.spending.spent_today(None), 0)
            parts.append(f"{left:,} of the daily limit of {limit:,} are left.")
        return "\n\n".join(parts)

    @command("status", "Show how the daemon is doing", urgent=True)
    async def _status(self, turn: Turn, argument: str) -> str:
        status = await self.monitor.status(turn.message.actor)
        # This command is an open turn too.
        status = replace(status, open_turns=status.open_turns - 1)
        return "\n".join(f"- {line}" for line in status.lines())


def _total(total: Total) -> str:
    return (
        f"- {total.model} ({total.provider}): {counted(total.calls, 'call')}, "
        f"{total.prompt_tokens:,} in ({total.cached_tokens:,} cached), "
        f"{total.completion_tokens:,} out" + (", partly estimated" if total.estimated else "")
    )
