"""Lives with a real OpenClaw for a few minutes, then imports its folder twice and checks it.

    npm install --prefix /tmp/peer openclaw@2026.9.6    # It needs Node 24.16 or later on the PATH.
    unshare -rn python -m benchmarks.moving_openclaw /tmp/peer/node_modules/openclaw /tmp/moved

The model and Telegram are mocks. A second run in the same folder repeats only the import.
"""

import fcntl
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 18080
URL = f"http://127.0.0.1:{PORT}"
SECRETS = {
    "model": "sk-mock-provider-key-0001",
    "telegram": "123456:mock-telegram-token-0002",
    "skill": "mock-tides-key-0003",
    "mcp": "mock-files-key-0004",
}
NOT_OURS = ("axolotl", "pelicans", "Ostriches", "HEARTBEAT", "[OpenClaw", "sender_id", "## Garden")
OWNER, FRIEND = 1111, 2222
FILES = {
    "MEMORY.md": "# Memory\n\n## Garden\n\n- The greenhouse key is under the blue pot.\n",
    "memory/2026-03-02.md": "- Ordered quince saplings.\n",
    "SOUL.md": "\nSpeak like a lighthouse keeper.\n",
    "skills/tides/SKILL.md": "---\nname: tides\ndescription: Look up tide tables.\n"
    'metadata: {"openclaw": {"primaryEnv": "TIDES_KEY"}}\n---\nRead the table.\n',
}
CONFIG = {
    "channels.telegram": {
        "enabled": True,
        "botToken": SECRETS["telegram"],
        "apiRoot": URL,
        "dmPolicy": "pairing",
        "allowFrom": [str(OWNER)],
        "groupPolicy": "open",
        "groups": {"*": {"requireMention": False}},
    },
    "commands.ownerAllowFrom": [f"telegram:{OWNER}"],
    "session.dmScope": "main",
    "skills.entries.tides.apiKey": SECRETS["skill"],
    "mcp.servers.files": {"command": "true", "env": {"FILES_KEY": SECRETS["mcp"]}},
}
updates: list[dict] = []
answered = threading.Event()
sent: list[dict] = []


class Mocks(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length") or 0))
        body = json.loads(raw) if raw.startswith(b"{") else {}
        if self.path.startswith("/bot"):
            result = telegram(self.path.split("/")[-1].split("?")[0], body)
            kind, text = "application/json", json.dumps({"ok": True, "result": result})
        else:
            kind, text = "text/event-stream", completion(body.get("messages", []))
        # OpenClaw drops its poll when it stops.
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


def telegram(method, body):
    if method == "getMe":
        return {"id": 123456, "is_bot": True, "first_name": "Bot", "username": "home_bot"}
    if method == "getUpdates":
        time.sleep(0.5)
        return [update for update in updates if update["update_id"] >= body.get("offset", 0)]
    if "text" in body:
        sent.append(body)
        if "Working" not in body["text"]:
            answered.set()
        return {"message_id": 900 + len(sent), "date": 1, "chat": {"id": body["chat_id"]}}
    return {"url": ""} if method == "getWebhookInfo" else True


def completion(messages):
    delta, finish = {"role": "assistant", "content": "Noted, with thanks."}, "stop"
    if "read the notes" in str(messages[-2:]) and all(m["role"] != "tool" for m in messages):
        read = {"name": "read", "arguments": '{"path": "MEMORY.md"}'}
        call = {"index": 0, "id": "c1", "type": "function", "function": read}
        delta, finish = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    choices = [{"delta": delta}, {"delta": {}, "finish_reason": finish}]
    events = [json.dumps({"id": "x", "choices": [{"index": 0, **one}]}) for one in choices]
    return "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])


def say(user, text, chat=None):
    number, sender = len(updates) + 1, {"id": user, "is_bot": False, "first_name": f"User {user}"}
    message = {"message_id": number, "date": int(time.time()), "from": sender, "text": text}
    answered.clear()
    chat = chat or {"id": user, "type": "private"}
    updates.append({"update_id": number, "message": message | {"chat": chat}})
    if not answered.wait(400):
        sys.exit(f"OpenClaw didn't answer {text[:40]!r}. See gateway.log in its home folder.")
    time.sleep(2)


def run(program, home, *arguments):
    done = subprocess.run([*program, *arguments], **place(home), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(arguments[:2])} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def place(home):
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    quiet = dict.fromkeys(("DO_NOT_TRACK", "OPENCLAW_OFFLINE", "OPENCLAW_DISABLE_BONJOUR"), "1")
    own = {"HOME": str(home), "TMPDIR": str(home), "COLUMNS": "200"}
    return {"env": kept | quiet | own, "cwd": home, "stdin": subprocess.DEVNULL}


def live(package, home):
    program = ["node", str(package / "openclaw.mjs")]

    def openclaw(words, *more):
        run(program, home, *words.split(), *more)

    openclaw(
        "onboard --non-interactive --accept-risk --mode local --gateway-bind loopback --skip-health"
        f" --skip-skills --skip-channels --auth-choice custom-api-key --custom-base-url {URL}/v1"
        f" --custom-provider-id mock --custom-model-id large --custom-api-key {SECRETS['model']}"
    )
    for name, text in FILES.items():
        file = home / ".openclaw" / "workspace" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as stream:
            stream.write(text)
    changes = [{"path": path, "value": value} for path, value in CONFIG.items()]
    openclaw("config set --batch-json", json.dumps(changes))
    with (home / "gateway.log").open("w") as log:
        gateway = subprocess.Popen([*program, "gateway"], **place(home), stdout=log, stderr=log)
    try:
        say(OWNER, f"My bicycle is a green tandem. The key is {SECRETS['mcp']}.")
        say(OWNER, "Please read the notes.")
        # Long enough to be stored compressed.
        say(OWNER, "A list of marmalades: " + "orange, lime, " * 250)
        say(FRIEND, "Hello")
        openclaw("pairing approve telegram", re.search(r"approve telegram (\w+)", str(sent))[1])
        say(FRIEND, "I keep an axolotl.")
        say(
            OWNER, "Here we discuss pelicans.", {"id": -1005, "type": "supergroup", "title": "Club"}
        )
        openclaw("cron add --name brief --tz Europe/Oslo --message News? --cron", "0 7 * * 1-5")
        openclaw("cron add --name stretch --every 90m --session main --system-event Stretch.")
        openclaw("system event --mode now --text Ostriches")
        say(OWNER, "/new")
        # Some versions go on to greet, which must not be taken for the next answer.
        time.sleep(20)
        say(OWNER, "My boat is called Heron.")
    finally:
        gateway.terminate()
        gateway.wait()


def check(source, home):
    def contents():
        return {file: file.read_bytes() for file in source.rglob("*") if file.is_file()}

    def aidaemon(words):
        printed.append(run([sys.executable, "-m", "aidaemon"], home, *words.split()))
        return printed[-1]

    def state():
        names = ("facts list", "schedules list", "skills list", "history recall thanks")
        return [aidaemon(words) for words in names], config.read_text()

    before, printed = contents(), []
    config = home / ".config" / "aidaemon" / "config.toml"
    print(aidaemon(f"import openclaw {source} --yes"))
    first = state()
    print(again := aidaemon(f"import openclaw {source} --yes"))
    (facts, schedules, skills, _), settings = first

    def recalled(word):
        return word in aidaemon(f"history recall {word}")

    def stored(word):
        return any(word.encode() in file.read_bytes() for file in home.rglob("aidaemon.db*"))

    [persona] = home.rglob("persona.md")
    return {
        "the persona is the added line alone": persona.read_text().split()
        == FILES["SOUL.md"].split(),
        "the fact came": "blue pot" in facts,
        "the skill came": "tides" in skills,
        "two schedules came, paused": schedules.lower().count("paused") == 2,
        "the settings came": all(
            text in settings
            for text in (f"{URL}/v1", "[mcp.files", "TIDES_KEY", str(OWNER), str(FRIEND))
        ),
        "the owner's words came": all(map(recalled, ("tandem", "marmalades", "Heron", "quince"))),
        "nothing else did": not any(map(stored, NOT_OURS)),
        "the second run added nothing": state() == first and "Added" not in again,
        "the source is unchanged": contents() == before,
        "no secret was stored": not any(map(stored, SECRETS.values())),
        "no secret was shown": not any(s in str([printed, settings]) for s in SECRETS.values()),
    }


def main(package, folder):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Run this under `unshare -rn`, so that OpenClaw reaches only the mocks.")
    with socket.socket() as any_socket:
        # SIOCSIFFLAGS with IFF_UP: loopback starts out down in a new namespace.
        fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH14x", b"lo", 0x41))
    theirs, ours = folder / "theirs", folder / "ours"
    if not theirs.exists():
        theirs.mkdir(parents=True)
        server = ThreadingHTTPServer(("127.0.0.1", PORT), Mocks)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        live(package, theirs)
    shutil.rmtree(ours, ignore_errors=True)
    ours.mkdir()
    results = check(theirs / ".openclaw", ours)
    for claim, holds in results.items():
        print("ok    " if holds else "FAILED", claim)
    sys.exit(not all(results.values()))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
