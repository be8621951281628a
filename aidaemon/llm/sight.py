"""Which images a model can be shown. They stay in the history, so a refusal is remembered."""

from collections.abc import Sequence
from dataclasses import replace

from aidaemon.core.messages import Message

_MAX_REFUSED = 1000


class Sight:
    """It remembers images and not models, since the fault may lie with one image."""

    def __init__(self, blind: bool) -> None:
        self._blind = blind
        # Oldest first.
        self._refused: dict[int, None] = {}

    def visible(self, model: str, messages: Sequence[Message]) -> list[Message]:
        return [
            without_images(message) if self._hides(model, message) else message
            for message in messages
        ]

    def refused(self, model: str, messages: Sequence[Message]) -> None:
        """The model answered only once these were without their images."""
        new = [hash((model, message.images)) for message in messages if message.images]
        self._refused = dict.fromkeys([*list(self._refused)[-_MAX_REFUSED:], *new])

    def _hides(self, model: str, message: Message) -> bool:
        return self._blind or hash((model, message.images)) in self._refused


def without_images(message: Message) -> Message:
    if not message.images:
        return message
    return replace(message, content=f"{message.content}\n[You can't see the images.]", images=())


def new_images(messages: Sequence[Message]) -> int:
    """Those of the turn under way. The user has been told about the earlier ones."""
    begun = max((n for n, message in enumerate(messages) if message.role == "user"), default=0)
    return sum(len(message.images) for message in messages[begun:])
