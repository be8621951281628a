"""The chat platforms that a config turns on."""

from aidaemon.config.schema import Settings
from aidaemon.core.channels import Platform


def platforms_for(settings: Settings) -> dict[str, Platform]:
    found: list[Platform] = []
    if "telegram" in settings.platforms:
        # Not later, on Telegram's thread: openai looks for it, and could find it half loaded.
        import httpx  # noqa: F401

        from aidaemon.channels.telegram.platform import Telegram

        found.append(Telegram(settings.telegram))
    if "slack" in settings.platforms:
        from aidaemon.channels.slack.platform import Slack

        found.append(Slack(settings.slack))
    return {platform.name: platform for platform in found}
