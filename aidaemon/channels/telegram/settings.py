"""The [telegram] section of the config."""

from aidaemon.config.schema import PlatformSettings
from aidaemon.config.values import NO_SECRET, Secret, Url
from aidaemon.core.channels import Platform
from aidaemon.core.clock import Clock


class TelegramSettings(PlatformSettings):
    user_id_pattern = r"\d+"
    user_ids_hint = "Telegram user ids, which are numbers"
    questions = (("bot_token", "Bot token, from @BotFather"),)

    bot_token: Secret = NO_SECRET
    api_url: Url = "https://api.telegram.org"

    def platform(self, clock: Clock) -> Platform:
        # Not later, on Telegram's thread: openai looks for it, and could find it half loaded.
        import httpx  # noqa: F401

        from aidaemon.channels.telegram.platform import Telegram

        return Telegram(self, clock)
