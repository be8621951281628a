"""The network as installs see it: guarded, with the registries' hosts allowed and their tokens."""

import math
from contextlib import suppress
from functools import cache
from urllib.parse import urlsplit

from aidaemon.config.schema import Settings
from aidaemon.core.backoff import Backoff, Temporary, retry_after
from aidaemon.core.errors import InvalidInput
from aidaemon.engine.feed import Report
from aidaemon.features.installs.sources import CLAWHUB
from aidaemon.net.addresses import IPAddress
from aidaemon.net.guard import Fetcher, FetchError, Response

_PORTS = {"http": 80, "https": 443, "git": 9418}
_TRIES = 3
_BACKOFF = Backoff(0.1, 5)
_USUAL_WAIT_SECS = 60
_MAX_WAIT_SECS = 86_400


class Missing(FetchError):
    """The server answered 404."""


class RateLimited(FetchError, Temporary):
    seconds: float

    def __init__(self, host: str, secs: float) -> None:
        super().__init__(
            f"{host} is limiting requests. Try again in {secs:.0f} seconds, or give it a token in "
            "skills.registry_tokens.",
            secs,
        )


class Remote:
    def __init__(self, settings: Settings, report: Report) -> None:
        skills = settings.skills
        self.report = report
        self.timeout_secs = skills.download_timeout_secs
        self.clawhub = skills.clawhub_url.rstrip("/")
        # Only an address that the owner chose may be private.
        own = [*skills.registries, *({self.clawhub} - {CLAWHUB})]
        registries = [origin.partition("://")[2] for origin in map(_origin, own)]
        self._fetcher = Fetcher([*settings.network.allow_hosts, *filter(None, registries)])
        self._tokens = {
            _origin(host if "://" in host else f"https://{host}"): token.get_secret_value()
            for host, token in skills.registry_tokens.items()
        }

    def token_for(self, url: str) -> str:
        return self._tokens.get(_origin(url), "")

    async def addresses(self, url: str) -> list[IPAddress]:
        """Those of the URL's host that may be reached, whatever its scheme."""
        return await self._fetcher.check(f"http://{_origin(url).partition('://')[2]}")

    async def get(self, url: str, max_bytes: int, timeout_secs: float = math.inf) -> Response:
        if not _origin(url):
            raise InvalidInput("Only a full http or https URL can be downloaded.")
        host, token = urlsplit(url).netloc, self.token_for(url)
        # Each line is told once, however small the pieces that the server sends.
        report = cache(self.report)

        def progress(size: int, total: int | None) -> None:
            report(f"Downloading from {host}: {megabytes(size, total)}")

        async def download() -> Response:
            report(f"Downloading from {host}")
            response = await self._fetcher.get(
                url,
                max_bytes=max_bytes,
                headers={"Authorization": f"Bearer {token}"} if token else {},
                timeout_secs=min(timeout_secs, self.timeout_secs),
                progress=progress,
                keep_https=True,
            )
            asked = response.headers.get("Retry-After", "").strip()
            if response.status == 429 or (asked and response.status in (403, 503)):
                secs = retry_after(asked)
                raise RateLimited(
                    host, _USUAL_WAIT_SECS if secs is None else min(secs, _MAX_WAIT_SECS)
                )
            return response

        response = await _BACKOFF.retrying(download, RateLimited, _TRIES)()
        if not response.ok:
            fix = "Try again later." if response.status >= 500 else "Check the URL."
            if response.status in (401, 403):
                fix = "Check its token in skills.registry_tokens."
            kind = Missing if response.status == 404 else FetchError
            raise kind(f"{host} answered {response.status_text}. {fix}")
        return response


def megabytes(size: int, total: int | None = None) -> str:
    return f"{size / 1e6:.1f}{f' of {total / 1e6:.1f}' if total else ''} MB"


def port_of(url: str) -> int:
    parts = urlsplit(url)
    return parts.port or _PORTS[parts.scheme]


def _origin(url: str) -> str:
    """Scheme, host and port. Empty if it has none."""
    with suppress(ValueError, KeyError):
        parts = urlsplit(url := url.removeprefix("git+"))
        if host := parts.hostname:
            return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port_of(url)}"
    return ""
