"""The ways in which a Bot API call fails, where the kind matters. No message holds the token."""

from aidaemon.core.channels import RetryLater, Undeliverable


class NotRecognised(RetryLater):
    """401 or 404: the server doesn't know the token, or the method."""


class Rejected(Undeliverable):
    """400: it won't take the request in this form."""


class Contested(RetryLater):
    """409: the bot's updates go somewhere else."""


class Migrated(RetryLater):
    def __init__(self, chat: str) -> None:
        super().__init__("The group has become a supergroup.", 0)
        self.chat = chat
