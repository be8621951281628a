"""Operations, called by a command in another process.

An operation is a public async method that takes the actor first. Its type hints say how its
arguments and its result cross over. One that has a `report` parameter can tell how it is doing.
"""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, TypeVar, cast, get_type_hints

from pydantic import TypeAdapter, ValidationError

from aidaemon.core.codec import explain
from aidaemon.core.errors import Forbidden, InvalidInput, NotFound
from aidaemon.core.people import Actor

T = TypeVar("T")
_ROWS_AT_ONCE = 1000


class Calls:
    def __init__(self) -> None:
        self._objects: dict[str, object] = {}

    def offer(self, operations: T) -> T:
        if self._objects.setdefault(name := _name(type(operations)), operations) is not operations:
            raise ValueError(f"There are operations called {name} already. Choose another name.")
        return operations

    def offered(self, kind: type[T]) -> T:
        return cast(T, self._objects[_name(kind)])

    def all(self) -> dict[str, Callable[..., Any]]:
        return {
            name_of(function): getattr(offered, name)
            for offered in self._objects.values()
            for name, function in vars(type(offered)).items()
            if inspect.iscoroutinefunction(function) and not name.startswith("_")
            if function.__code__.co_varnames[1:2] == ("actor",)
        }

    async def call(
        self, actor: Actor, name: str, given: Mapping[str, Any], report: Callable[[Any], None]
    ) -> Any:
        """From JSON values to a JSON value."""
        method: Any = self.all().get(name)
        if method is None:
            raise NotFound(f"The daemon has no operation {name}. Restart it after an upgrade.")
        function = method.__func__
        arguments = {}
        for key, value in given.items():
            if key in ("address", "conversation_id"):  # It could be that of anyone's private chat.
                raise Forbidden(f"{name} takes its {key} from a message. Ask in that chat.")
            if key not in _hints(function):
                raise InvalidInput(f"{name} takes no {key}. Restart the daemon after an upgrade.")
            try:
                arguments[key] = adapter(function, key).validate_python(value)
            except ValidationError as error:
                raise InvalidInput(f"{key}: {explain(error)}") from None
        if "report" in _hints(function):
            arguments["report"] = report
        dump = partial(adapter(function, "return").dump_python, mode="json")
        result = await method(actor, **arguments)
        if type(result) not in (list, tuple) or len(result) <= _ROWS_AT_ONCE:
            return dump(result)
        # pydantic holds the interpreter's lock for all of one call, even in a thread.
        slices = (result[n : n + _ROWS_AT_ONCE] for n in range(0, len(result), _ROWS_AT_ONCE))
        return await asyncio.to_thread(lambda: [row for some in slices for row in dump(some)])


def name_of(operation: Callable[..., Any]) -> str:
    return operation.__qualname__.lower()


@cache
def adapter(operation: Callable[..., Any], parameter: str) -> TypeAdapter[Any]:
    return TypeAdapter(_hints(operation)[parameter])


_hints = cache(get_type_hints)


def _name(kind: type) -> str:
    return kind.__name__.lower()
