"""Files to and from Slack."""

import asyncio
from pathlib import Path

import aiohttp
from yarl import URL

from aidaemon.channels.slack.api import Api, Rejected
from aidaemon.core.channels import RetryLater
from aidaemon.core.errors import Forbidden, NotFound, TooLarge

_DOMAINS = (".slack.com", ".slack-gov.com")
_REDIRECTS = 4
_GONE = "Slack no longer has it. Send it again."
_NO_SCOPE = "Slack won't hand it over. Check that the app has the scope files:read."


def is_slacks(url: URL, api_url: str) -> bool:
    api = URL(api_url)
    if (url.scheme, url.host, url.port) == (api.scheme, api.host, api.port):
        return True
    return url.scheme == "https" and f".{url.host}".endswith(_DOMAINS)


async def download(api: Api, file_id: str, max_bytes: int) -> bytes:
    try:
        file = (await api.call("files.info", file=file_id))["file"]
    except Rejected as error:
        if error.error in ("file_not_found", "file_deleted"):
            raise NotFound(_GONE) from None
        raise
    # So it is with files that a workspace's plan or retention has hidden.
    if not (address := file.get("url_private_download") or file.get("url_private")):
        raise NotFound(_GONE)
    _check_size(file.get("size", 0), max_bytes)
    url = URL(address)
    headers = {"Authorization": f"Bearer {api.settings.bot_token.get_secret_value()}"}
    async with api.transfer() as session:
        for _ in range(_REDIRECTS):
            if not is_slacks(url, api.settings.api_url):
                raise Forbidden("It is kept outside Slack. Upload the file itself.")
            async with session.get(url, headers=headers, allow_redirects=False) as response:
                if "Location" not in response.headers:
                    return await _read(response, file.get("name", ""), max_bytes)
                url = url.join(URL(response.headers["Location"]))
    raise Forbidden(_NO_SCOPE)


async def upload(api: Api, path: str, name: str, channel: str, thread: str | None) -> None:
    """Raises NotFound if there is nothing to send."""
    try:
        data = await asyncio.to_thread(Path(path).read_bytes)
    except OSError:
        raise NotFound("It is no longer kept. Ask for it again.") from None
    if not data:
        raise NotFound("It is empty, and Slack takes no empty files.")
    slot = await api.call("files.getUploadURLExternal", filename=name, length=len(data))
    async with api.transfer() as session, session.post(slot["upload_url"], data=data) as response:
        # Any other failure may pass, since each try gets a new address.
        if response.status == 413:
            raise Rejected("the upload", "HTTP 413, too large")
        response.raise_for_status()
    files = [{"id": slot["file_id"], "title": name}]
    await api.call(
        "files.completeUploadExternal", files=files, channel_id=channel, thread_ts=thread
    )


async def _read(response: aiohttp.ClientResponse, name: str, max_bytes: int) -> bytes:
    if response.status == 404:
        raise NotFound(_GONE)
    if response.status in (401, 403):
        raise Forbidden(_NO_SCOPE)
    if response.status != 200:
        raise RetryLater(f"Slack answered with HTTP {response.status}.")
    # In place of an error, Slack gives its sign-in page.
    if response.content_type == "text/html" and not name.lower().endswith((".html", ".htm")):
        raise Forbidden(_NO_SCOPE)
    data = bytearray()
    async for part in response.content.iter_any():
        data += part
        _check_size(len(data), max_bytes)
    return bytes(data)


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLarge(f"It is over {max_bytes // 10**6} MB. Send a smaller one.")
