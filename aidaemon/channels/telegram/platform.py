"""Telegram as the daemon sees it."""

from collections.abc import Sequence

from aidaemon.channels.splitting import in_parts
from aidaemon.channels.telegram import sending
from aidaemon.channels.telegram.client import Client
from aidaemon.channels.telegram.failures import Migrated, NotRecognised, Rejected
from aidaemon.channels.telegram.parsing import NAME, UNREADABLE, Me
from aidaemon.channels.telegram.polling import WEBHOOK, Poller
from aidaemon.channels.telegram.previews import Previews
from aidaemon.channels.telegram.settings import TelegramSettings
from aidaemon.core.channels import ChannelRefused, Chunk, Outgoing, Port, RetryLater, Undeliverable
from aidaemon.core.clock import Clock
from aidaemon.core.errors import InvalidInput, TooLarge
from aidaemon.core.events import LiveEvent
from aidaemon.core.turns import Address, Turn

_REFUSED = (
    "Telegram rejects the bot's token. Copy it from @BotFather into telegram.bot_token, and "
    "check telegram.api_url if you have set it."
)


class Telegram:
    name = NAME

    def __init__(self, settings: TelegramSettings, clock: Clock) -> None:
        self._client = Client(settings, clock)
        self._previews = Previews(self._client)
        self._port: Port | None = None

    async def run(self, port: Port) -> None:
        self._port = port
        try:
            async with self._client.connected(fresh=True):
                await Poller(self._client, port, await self._me()).run()
        except NotRecognised:
            raise ChannelRefused(_REFUSED) from None
        finally:
            self._previews.stop()

    async def check(self) -> str:
        try:
            if (await self._client.call("getWebhookInfo"))["url"]:
                raise ChannelRefused(WEBHOOK)
            return f"@{(await self._me()).username}"
        except NotRecognised:
            raise ChannelRefused(_REFUSED) from None

    def is_reachable(self, address: Address) -> bool:
        """Sending may well work while polling doesn't."""
        return self._port is not None

    def split(self, outgoing: Outgoing) -> Sequence[Chunk | Outgoing]:
        return in_parts(outgoing) or sending.split(outgoing)

    async def send(self, address: Address, chunk: Chunk) -> str:
        await self._previews.landed(address)
        try:
            return await sending.send(self._client, address, chunk)
        except Migrated as move:
            if self._port:
                await self._port.moved(address.chat, move.chat)
            raise

    async def private_chat(self, user_id: str) -> str:
        return user_id

    def show(self, turn: Turn, event: LiveEvent) -> None:
        self._previews.show(turn, event)

    async def download(self, source: str, max_bytes: int) -> bytes:
        if source == UNREADABLE:
            raise InvalidInput("I can take text, photos, files and voice notes.")
        try:
            async with self._client.connected() as api:
                return await api.download(source, max_bytes)
        except Undeliverable as error:
            if "too big" in str(error):
                raise TooLarge("Bots can fetch up to 20 MB. Send a smaller file.") from None
            if isinstance(error, Rejected) and "temporarily unavailable" not in str(error):
                raise Rejected(f"{error} Send it again.") from None
            raise RetryLater(str(error)) from None

    async def _me(self) -> Me:
        bot = await self._client.call("getMe")
        return Me(bot["id"], bot["username"])
