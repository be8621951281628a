"""Turns that another system starts, by a signed POST."""

from aidaemon.engine.app import App
from aidaemon.features.webhooks import pages
from aidaemon.features.webhooks.operations import Webhooks
from aidaemon.features.webhooks.origin import KIND, Delivered


def setup(app: App) -> None:
    settings = app.config.settings.hooks
    webhooks = app.operations.offer(Webhooks(settings, app.db, app.clock, app.redactor, app.inbox))
    app.origins.add(KIND, Delivered())
    app.pages.posts["/hooks/{name}"] = webhooks.receive
    app.pages.add(pages.WebhookPages(webhooks), *([pages.MENU] if settings else []))
