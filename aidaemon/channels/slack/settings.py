"""The [slack] section of the config."""

from typing import Self

from pydantic import model_validator

from aidaemon.config.schema import PlatformSettings
from aidaemon.config.values import NO_SECRET, Secret, Url
from aidaemon.core.channels import Platform
from aidaemon.core.clock import Clock


class SlackSettings(PlatformSettings):
    user_id_pattern = r"[A-Z][A-Z0-9_]+"
    user_ids_hint = "Slack member ids, such as U012AB3CD"
    questions = (("app_token", "App-level token (xapp-...)"), ("bot_token", "Bot token (xoxb-...)"))

    bot_token: Secret = NO_SECRET
    app_token: Secret = NO_SECRET
    api_url: Url = "https://slack.com/api/"

    @model_validator(mode="after")
    def _both_tokens(self) -> Self:
        if (self.app_token == NO_SECRET) != (self.bot_token == NO_SECRET):
            raise ValueError("give both app_token (xapp-...) and bot_token (xoxb-...)")
        return self

    def platform(self, clock: Clock) -> Platform:
        from aidaemon.channels.slack.platform import Slack

        return Slack(self, clock)
