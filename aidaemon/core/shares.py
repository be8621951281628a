"""Shares out whatever is scarce, so that no member can take what the others need."""

import asyncio
import os
import resource
import sys
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from aidaemon.core.people import OWNER, Actor

T = TypeVar("T")
_Line = deque[tuple[asyncio.Future[None], int]]
_Parties = dict[Actor, dict[Actor, _Line]]

_MEMBER_THREADS = 3
_MEMBER_NICENESS = 10
# Children inherit the limit, and some programs are slow to start under a huge one.
_OPEN_FILES = 65_536

_asker: ContextVar[Actor] = ContextVar("asker", default=OWNER)


@contextmanager
def on_behalf_of(actor: Actor) -> Iterator[None]:
    """What is taken within, and by the tasks started within, counts towards their share."""
    token = _asker.set(actor)
    try:
        yield
    finally:
        _asker.reset(token)


def has_room(actor: Actor, size: int, taken: int, held: Counter[str], by_owners: int = 0) -> bool:
    """An owner may take any free place, and members together three quarters.

    A member must hold fewer than are still free: at most half, and the next half of the rest.
    `held` is by the names in `Actor.shares`.
    """
    free = size - (size + 2) // 4 - (taken - by_owners)
    return taken < size and (actor.is_owner or sum(held[name] for name in actor.shares) < free)


class Places:
    """A semaphore that admits by `has_room`: and first whoever holds least."""

    def __init__(self, size: int, *, owners_wait: bool = True) -> None:
        self._size = size
        self._owners_wait = owners_wait
        self._taken = self._by_owners = 0
        self._held: Counter[str] = Counter()
        # By the first of their shares, so that thousands of names on one token cost one look.
        self._owners: _Parties = {}
        self._members: _Parties = {}

    @asynccontextmanager
    async def taken(self, count: int = 1) -> AsyncIterator[Callable[[int], None]]:
        """Gives a function with which to keep only so many of them."""
        actor = _asker.get()
        if actor.is_owner and not self._owners_wait:
            yield lambda _: None
            return

        def keep(fewer: int) -> None:
            nonlocal count
            self._count(actor, fewer - count)
            count = fewer
            self._admit()

        admitted = asyncio.get_running_loop().create_future()
        lines = self._waiting(actor).setdefault(
            Actor(actor.shares[0], actor.role, account=actor.account), {}
        )
        lines.setdefault(actor, deque()).append((admitted, count))
        self._admit()
        try:
            await admitted
            yield keep
        finally:
            if not admitted.cancelled():
                keep(0)

    def _waiting(self, actor: Actor) -> _Parties:
        return self._owners if actor.is_owner else self._members

    def _in_order(self) -> Iterator[Actor]:
        """Of thousands who wait, few hold a place. The rest are seen only while there is room."""
        holding = []
        for parties in (self._owners, self._members):
            for party in parties:
                if self._held[party.person]:
                    holding.append(party)
                elif self.has_room(party):
                    yield party
                else:
                    break
        yield from sorted(holding, key=lambda party: self._held[party.person])

    def _admit(self) -> None:
        served = []
        for party in self._in_order():
            lines = self._waiting(party)[party]
            while self.has_room(party) and (actor := next(filter(self.has_room, lines), None)):
                # Whoever is served goes to the back.
                line = lines.pop(actor)
                admitted, count = line.popleft()
                if line:
                    lines[actor] = line
                if not admitted.cancelled():
                    admitted.set_result(None)
                    self._count(actor, count)
            if not lines:
                served.append(party)
        for party in served:
            del self._waiting(party)[party]

    def has_room(self, actor: Actor) -> bool:
        return has_room(actor, self._size, self._taken, self._held, self._by_owners)

    def _count(self, actor: Actor, change: int) -> None:
        self._taken += change
        self._by_owners += change * actor.is_owner
        for name in actor.shares:
            self._held[name] += change
            if not self._held[name]:
                del self._held[name]


class _Threads(ThreadPoolExecutor):
    """The loop's default executor. Members share a few threads, and the rest stay free."""

    def __init__(self) -> None:
        super().__init__(min(32, (os.cpu_count() or 1) + 4) + _MEMBER_THREADS)
        self._places = Places(_MEMBER_THREADS)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        submit = super().submit
        if _asker.get().is_owner:
            return submit(fn, *args, **kwargs)

        async def in_turn() -> T:
            async with self._places.taken():
                work = asyncio.wrap_future(submit(fn, *args, **kwargs))
                try:
                    return await asyncio.shield(work)
                except asyncio.CancelledError:
                    # A thread can't be stopped, so its place is not free yet.
                    await asyncio.gather(work, return_exceptions=True)
                    raise

        return asyncio.run_coroutine_threadsafe(in_turn(), asyncio.get_running_loop())


def share_threads() -> None:
    """For a process, and a running loop, that are the daemon's own."""
    asyncio.get_running_loop().set_default_executor(_Threads())
    # The loop waits this long for a busy thread after each of its system calls. Python's is 5 ms.
    sys.setswitchinterval(0.0002)


def allow_open_files() -> None:
    """A message over HTTP holds a socket, and so does its model call. The usual limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(OSError, ValueError):  # The call is filtered, or the system allows fewer.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def give_way(pid: int) -> None:
    """A member's child process gets what CPU the daemon and the owners' jobs leave."""
    if not _asker.get().is_owner:
        with suppress(OSError):  # It has ended, is lower already, or the call is filtered.
            os.setpriority(os.PRIO_PROCESS, pid, _MEMBER_NICENESS)
