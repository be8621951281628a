"""The `delegate` calls that are running now. All of it is made again when their turn resumes."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from aidaemon.core.events import ApprovalNeeded
from aidaemon.core.shares import Places
from aidaemon.core.text import counted
from aidaemon.core.tools import ToolContext


@dataclass
class Tree:
    """What the delegates of one message share."""

    # That of the message's own turn, on which all their approvals are stored.
    root: ToolContext
    calls: int = 0
    # Once one has a question, the others rest at their next step, so that it can be asked.
    question: ApprovalNeeded | None = None

    def report(self) -> None:
        self.root.report(f"Waiting for {counted(self.calls, 'delegate')}")


@dataclass(frozen=True)
class Errand:
    tree: Tree
    # That of the call, which holds all the rights that its delegate may have.
    parent: ToolContext
    depth: int


class Errands:
    def __init__(self, max_running: int) -> None:
        self._trees: dict[str, Tree] = {}
        # By the id of the delegate's turn.
        self.running: dict[str, Errand] = {}
        # By depth. A delegate waits only for deeper ones, so none waits for a place that it holds.
        self._places: defaultdict[int, Places] = defaultdict(lambda: Places(max_running))

    def depth_of(self, turn_id: str) -> int:
        return self.running[turn_id].depth if turn_id in self.running else 0

    @contextmanager
    def called(self, context: ToolContext) -> Iterator[Errand]:
        above = self.running.get(context.turn_id)
        tree = above.tree if above else self._trees.setdefault(context.turn_id, Tree(context))
        tree.calls += 1
        try:
            yield Errand(tree, context, self.depth_of(context.turn_id) + 1)
        finally:
            tree.calls -= 1
            if tree.calls:
                tree.report()
            else:
                del self._trees[tree.root.turn_id]

    @asynccontextmanager
    async def place_for(self, turn_id: str, errand: Errand) -> AsyncIterator[None]:
        errand.tree.report()
        async with self._places[errand.depth].taken():
            self.running[turn_id] = errand
            try:
                yield
            finally:
                del self.running[turn_id]
