"""The chat platforms that a config turns on."""

from aidaemon.config.schema import Settings
from aidaemon.core.channels import Platform


def platforms_for(settings: Settings) -> dict[str, Platform]:
    found: list[Platform] = []
    return {platform.name: platform for platform in found}
