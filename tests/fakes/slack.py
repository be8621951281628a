"""A Slack workspace on loopback: the Web API, Socket Mode and files, with Slack's limits.

People act through `say`, `press` and `file`; `sent` is what the bot's messages look like now.
An event is sent again, up to three times, until it is acknowledged. One that happens while no
socket is open is never sent, and is only in the history. A user's direct chat is `dm(user)`.

Faults: `fail`, `rate_limit`, `hold`, `drop`, `disconnect`, `mute` and `redeliver`.
"""

import asyncio
import itertools
import json
import re
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

BOT_TOKEN = "xoxb-fake-0123456789-abcdef"
APP_TOKEN = "xapp-fake-0123456789-abcdef"
TEAM, BOT, OWNER, MEMBER, STRANGER = "T1", "UBOT", "UOWNER", "UMEMBER", "USTRANGER"
NAMES = {BOT: "aidaemon", OWNER: "Olga", MEMBER: "Max", STRANGER: "Sam"}

_HISTORY = {"C": "channels:history", "G": "groups:history", "D": "im:history"}
# Each method's scopes. Those for history apply by the kind of chat.
SCOPES = {
    "apps.connections.open": [],
    "auth.test": [],
    "chat.delete": ["chat:write"],
    "chat.postMessage": ["chat:write"],
    "chat.update": ["chat:write"],
    "conversations.history": [*_HISTORY.values(), "mpim:history"],
    "conversations.open": ["im:write"],
    "conversations.replies": [*_HISTORY.values(), "mpim:history"],
    "files.completeUploadExternal": ["files:write"],
    "files.getUploadURLExternal": ["files:write"],
    "files.info": ["files:read"],
    "reactions.add": ["reactions:write"],
    "reactions.remove": ["reactions:write"],
    "users.info": ["users:read"],
}
_PING = re.compile(r"<[!@](channel|here|everyone|subteam|[UW][A-Z0-9]+)|\B@(channel|here)\b")


def dm(user):
    return "D" + user


class Refusal(Exception):
    pass


@dataclass
class Message:
    channel: str
    ts: str
    user: str
    text: str
    thread: str | None = None
    blocks: list = field(default_factory=list)
    # Further fields of the event, such as `files` or `subtype`.
    extra: dict = field(default_factory=dict)

    @property
    def body(self):
        """What a reader sees."""
        return "".join(b["text"] for b in self.blocks if b["type"] == "markdown") or self.text

    @property
    def buttons(self):
        rows = [block["elements"] for block in self.blocks if block["type"] == "actions"]
        return {button["text"]["text"]: button for row in rows for button in row}


class FakeSlack:
    def __init__(self):
        self.messages = []
        self.calls = []
        self.sockets = []
        self.opened = 0
        # The events that wait for an acknowledgement, by envelope id.
        self.unacknowledged = {}
        self.ack_secs = 3
        self.reactions = set()
        self.files = {}
        self.page_size = 200
        self.other_connections = 0
        self.scopes = {"app_mentions:read", "reactions:read", *itertools.chain(*SCOPES.values())}
        # What Slack would take but no user wants, such as a ping. Tests should leave none.
        self.violations = []
        self._faults = defaultdict(deque)
        self._muted, self._tickets, self._tasks = set(), set(), set()
        self._contents, self._deleted = {}, set()
        self._ids = itertools.count(1)
        self._micros = 0

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/api/{method}", self._api)
        app.router.add_get("/link", self._socket)
        app.router.add_get("/files/{id}", self._download)
        app.router.add_post("/upload/{id}", self._upload)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *error):
        for task in self._tasks:
            task.cancel()
        await self._runner.cleanup()

    def toml(self, owners=(OWNER,), members=(MEMBER,)):
        """The config that points a daemon here."""
        return (
            f'[slack]\napi_url = "{self.url}/api/"\n'
            f'bot_token = "{BOT_TOKEN}"\napp_token = "{APP_TOKEN}"\n'
            f"owner_ids = {list(owners)}\nallowed_user_ids = {[*owners, *members]}\n"
        )

    # What people do and see.

    def say(self, text, user=OWNER, channel=None, thread=None, **extra):
        """`text` is in Slack's markup. Without a channel, it is a direct message."""
        if "files" in extra:
            extra["subtype"] = "file_share"
        return self._add(channel or dm(user), user, text, thread, [], extra)

    def delete(self, message):
        self.messages.remove(message)
        self._deleted.add(message.ts)

    def react(self, message, name, user=OWNER, kind="reaction_added"):
        item = {"type": "message", "channel": message.channel, "ts": message.ts}
        event = {"type": kind, "user": user, "reaction": name, "item": item}
        self._emit("events_api", {"type": "event_callback", "event": event})

    def press(self, message, label, user=OWNER):
        self._emit(
            "interactive",
            {
                "type": "block_actions",
                "user": {"id": user},
                "channel": {"id": message.channel},
                "message": self._wire(message),
                "actions": [message.buttons[label] | {"action_ts": self._ts()}],
            },
        )

    def file(self, name, data, mimetype="text/plain", **extra):
        """For `say(files=[...])`."""
        key = f"F{next(self._ids)}"
        self._contents[key] = data
        self.files[key] = {"id": key, "name": name, "mimetype": mimetype, "size": len(data)}
        self.files[key] |= {"url_private_download": f"{self.url}/files/{key}"} | extra
        return self.files[key]

    def content(self, message):
        return self._contents[message.extra["files"][0]["id"]]

    @property
    def sent(self):
        return [message for message in self.messages if message.user == BOT]

    @property
    def texts(self):
        return [message.body for message in self.sent]

    def called(self, method):
        return [arguments for name, arguments in self.calls if name == method]

    # Faults. Those of a method apply to its next calls, in order.

    def fail(self, method, error="internal_error", status=200, times=1, headers=None):
        async def fault():
            return web.json_response({"ok": False, "error": error}, status=status, headers=headers)

        self._faults[method].extend([fault] * times)

    def rate_limit(self, method, seconds, times=1):
        self.fail(method, "ratelimited", 429, times, {"Retry-After": str(seconds)})

    def hold(self, method):
        """The call waits until the event that is returned is set."""
        release = asyncio.Event()

        async def fault():
            await release.wait()

        self._faults[method].append(fault)
        return release

    def drop(self):
        """Cut the sockets without a goodbye."""
        while self.sockets:
            self.sockets.pop()[1].abort()

    async def disconnect(self, reason="refresh_requested"):
        for socket, _ in list(self.sockets):
            await socket.send_json({"type": "disconnect", "reason": reason})

    def mute(self):
        """The sockets stay open, and nothing more comes through them."""
        self._muted.update(socket for socket, _ in self.sockets)

    def redeliver(self, message, **changes):
        event = self._wire(message) | {"channel": message.channel, "event_ts": message.ts}
        mention = f"<@{BOT}>" in message.text and not message.channel.startswith("D")
        for kind in ["app_mention"] * mention + ["message"]:
            payload = {"type": "event_callback", "team_id": TEAM}
            self._emit("events_api", payload | {"event": event | {"type": kind} | changes})

    # Socket Mode.

    def _emit(self, kind, payload):
        if self.sockets:
            key = f"envelope-{next(self._ids)}"
            self.unacknowledged[key] = {"envelope_id": key, "type": kind, "payload": payload}
            task = asyncio.create_task(self._deliver(key, 4 if kind == "events_api" else 1))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _deliver(self, key, tries):
        for attempt in range(tries):
            if key not in self.unacknowledged:
                return
            if self.sockets and (socket := self.sockets[-1][0]) not in self._muted:
                with suppress(ConnectionError):
                    await socket.send_json(self.unacknowledged[key] | {"retry_attempt": attempt})
            await asyncio.sleep(self.ack_secs)
        self.unacknowledged.pop(key, None)

    async def _socket(self, request):
        if request.query.get("ticket") not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        count = len(self.sockets) + 1 + self.other_connections
        self.sockets.append(entry := (socket, request.transport))
        self.opened += 1
        try:
            await socket.send_json({"type": "hello", "num_connections": count})
            async for frame in socket:
                if frame.type == WSMsgType.PING and socket not in self._muted:
                    await socket.pong(frame.data)
                elif frame.type == WSMsgType.TEXT:
                    self.unacknowledged.pop(frame.json()["envelope_id"], None)
        finally:
            with suppress(ValueError):
                self.sockets.remove(entry)
        return socket

    # The Web API.

    async def _api(self, request):
        method, is_json = request.match_info["method"], request.content_type == "application/json"
        given = {**request.query, **await (request.json() if is_json else request.post())}
        self.calls.append((method, given))
        if self._faults[method] and (answer := await self._faults[method].popleft()()) is not None:
            return answer
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        try:
            if request.headers.get("Authorization") != f"Bearer {token}":
                raise Refusal("invalid_auth")
            if method not in SCOPES:
                self.violations.append(f"There is no method {method}")
                raise Refusal("unknown_method")
            if missing := set(SCOPES[method]) - self.scopes:
                raise Refusal("missing_scope", min(missing))
            if given.get("channel", given.get("channel_id", "C"))[:1] not in _HISTORY:
                raise Refusal("channel_not_found")
            body = {"ok": True} | (getattr(self, "_" + method.replace(".", "_"))(**given) or {})
        except Refusal as refusal:
            body = {"ok": False} | dict(zip(("error", "needed"), refusal.args, strict=False))
        except TypeError as error:
            self.violations.append(f"{method}: {error}")
            body = {"ok": False, "error": "invalid_arguments"}
        return web.json_response(body, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _auth_test(self):
        return {"team": "Acme", "team_id": TEAM, "user": NAMES[BOT], "user_id": BOT, "bot_id": "B1"}

    def _apps_connections_open(self):
        self._tickets.add(ticket := str(next(self._ids)))
        return {"url": f"{self.url.replace('http', 'ws')}/link?ticket={ticket}"}

    def _users_info(self, user):
        return {"user": {"id": user, "real_name": NAMES.get(user, user), "profile": {}}}

    def _conversations_open(self, users):
        return {"channel": {"id": dm(users)}}

    def _conversations_history(self, channel, **paging):
        top = [m for m in self.messages if m.channel == channel and not m.thread]
        return self._page(top[::-1], **paging)

    def _conversations_replies(self, channel, ts, **paging):
        parent = self._find(channel, ts, "thread_not_found")
        replies = [m for m in self.messages if (m.channel, m.thread) == (channel, ts)]
        return self._page(replies, first=[parent], **paging)

    def _page(self, messages, first=(), oldest="0", limit=100, cursor="0"):
        found = [*first, *(m for m in messages if float(m.ts) > float(oldest))]
        start, end = int(cursor), int(cursor) + min(int(limit), self.page_size)
        return {
            "messages": [self._wire(message) for message in found[start:end]],
            "response_metadata": {"next_cursor": str(end) if end < len(found) else ""},
        }

    def _chat_postMessage(
        self, channel, text="", blocks="[]", thread_ts=None, unfurl_links="", unfurl_media=""
    ):
        if {str(unfurl_links).lower(), str(unfurl_media).lower()} - {"false", "0"}:
            self.violations.append("Previews of links are on")
        blocks = self._checked(text, blocks, 40_000)
        # A reply to a deleted message lands at the top level.
        thread = None if thread_ts in self._deleted else thread_ts
        message = self._add(channel, BOT, text, thread, blocks, {})
        return {"channel": channel, "ts": message.ts, "message": self._wire(message)}

    def _chat_update(self, channel, ts, text="", blocks="[]"):
        message = self._find(channel, ts)
        message.blocks, message.text = self._checked(text, blocks, 4000), text

    def _chat_delete(self, channel, ts):
        self.messages.remove(self._find(channel, ts))

    def _reactions_add(self, channel, timestamp, name):
        if (self._find(channel, timestamp).ts, name) in self.reactions:
            raise Refusal("already_reacted")
        self.reactions.add((timestamp, name))

    def _reactions_remove(self, channel, timestamp, name):
        if (timestamp, name) not in self.reactions:
            raise Refusal("no_reaction")
        self.reactions.remove((timestamp, name))

    def _files_info(self, file):
        if file not in self.files:
            raise Refusal("file_deleted")
        return {"file": self.files[file]}

    def _files_getUploadURLExternal(self, filename, length):
        if not int(length):
            raise Refusal("missing_argument")
        key = self.file(filename, b"", size=int(length))["id"]
        return {"file_id": key, "upload_url": f"{self.url}/upload/{key}"}

    def _files_completeUploadExternal(self, files, channel_id, thread_ts=None):
        shared = [self.files[file["id"]] for file in json.loads(files)]
        if any(len(self._contents[file["id"]]) != file["size"] for file in shared):
            raise Refusal("file_not_found")
        self._add(channel_id, BOT, "", thread_ts, [], {"files": shared})

    async def _upload(self, request):
        if self._faults["upload"]:
            return await self._faults["upload"].popleft()()
        self._contents[request.match_info["id"]] = await request.read()
        return web.Response(text="OK")

    async def _download(self, request):
        self.calls.append(("download", dict(request.headers)))
        if self._faults["download"]:
            return await self._faults["download"].popleft()()
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            return web.Response(text="<html>Sign in</html>", content_type="text/html")
        if target := self.files[request.match_info["id"]].get("redirect"):
            raise web.HTTPFound(target)
        return web.Response(body=self._contents[request.match_info["id"]])

    def _checked(self, text, blocks, most_text):
        blocks = json.loads(blocks) if isinstance(blocks, str) else blocks
        marked = [block["text"] for block in blocks if block["type"] == "markdown"]
        if not (text or blocks):
            raise Refusal("no_text")
        if len(text) > most_text:
            raise Refusal("msg_too_long")
        if len(blocks) > 50 or "" in marked or sum(map(len, marked)) > 12_000:
            raise Refusal("invalid_blocks")
        for row in (block["elements"] for block in blocks if block["type"] == "actions"):
            unique = len({button["action_id"] for button in row}) == len(row) <= 25
            if not unique or any(
                len(b["text"]["text"]) > 75 or len(b["value"]) > 2000 for b in row
            ):
                raise Refusal("invalid_blocks")
        if ping := _PING.search("\n".join([text, *marked])):
            self.violations.append(f"A message pings {ping[0]}")
        return blocks

    def _add(self, channel, user, text, thread, blocks, extra):
        message = Message(channel, self._ts(), user, text, thread, blocks, extra)
        self.messages.append(message)
        self.redeliver(message)
        return message

    def _find(self, channel, ts, error="message_not_found"):
        for message in self.messages:
            if (message.channel, message.ts) == (channel, ts):
                return message
        raise Refusal(error)

    def _ts(self):
        self._micros = max(self._micros + 1, time.time_ns() // 1000)
        return f"{self._micros // 10**6}.{self._micros % 10**6:06}"

    def _wire(self, message):
        wire = {"type": "message", "ts": message.ts, "user": message.user, "text": message.text}
        if message.user == BOT:
            wire |= {"bot_id": "B1", "blocks": message.blocks}
        if message.thread:
            wire["thread_ts"] = message.thread
            with suppress(Refusal):
                wire["parent_user_id"] = self._find(message.channel, message.thread).user
        elif count := sum(m.thread == message.ts for m in self.messages):
            wire |= {"thread_ts": message.ts, "reply_count": count}
        return wire | message.extra
