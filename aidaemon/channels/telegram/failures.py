"""The ways in which a Bot API call fails. No message here holds the token."""

from aidaemon.core.errors import AidaemonError


class CallFailed(AidaemonError):
    """As itself: the network or the server failed, and the same call may work later."""


class Unknown(CallFailed):
    """401 or 404: the server doesn't know the token, or the method."""


class Rejected(CallFailed):
    """400: it won't take the request in this form."""


class Barred(CallFailed):
    """It may not write there: it was blocked or removed, or the topic is closed or gone."""


class Contested(CallFailed):
    """409: the bot's updates go somewhere else."""


class Flooded(CallFailed):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"Telegram's flood control asks for a pause of {seconds:.0f} s.")
        self.seconds = seconds


class Migrated(CallFailed):
    def __init__(self, chat: str) -> None:
        super().__init__("The group has become a supergroup.")
        self.chat = chat
