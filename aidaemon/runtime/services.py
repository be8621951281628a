"""What a running daemon offers to its ways in."""

from dataclasses import dataclass

from aidaemon.config.load import Config
from aidaemon.core.clock import Clock
from aidaemon.llm.models import Models
from aidaemon.operations.registry import Operations
from aidaemon.runtime.delivery import Delivery
from aidaemon.runtime.feed import Feed
from aidaemon.runtime.inbox import Inbox


@dataclass(frozen=True)
class Services:
    config: Config
    clock: Clock
    operations: Operations
    models: Models
    inbox: Inbox
    feed: Feed
    delivery: Delivery
