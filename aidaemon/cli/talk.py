"""Commands that run the daemon and talk to it."""

import signal
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import unquote, urlsplit

import typer

from aidaemon.cli.session import Session, post, session
from aidaemon.core.backoff import Backoff
from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.secrets import Redactor
from aidaemon.store import lock
from aidaemon.store.lock import Endpoint
from aidaemon.ui.output import AsJson, Yes, confirm, remark, show, show_json
from aidaemon.ui.session import Agent, Kind, Paths, Project, Unreachable

if TYPE_CHECKING:
    from aidaemon.cli.notifier import Notifier

_ATTEMPTS = 3
_STOP_SECS = 3


def run(
    context: typer.Context,
    prompt: Annotated[bool, typer.Option("--chat/--no-chat", help="Open a prompt.")] = True,
) -> None:
    """Run the daemon. On a terminal it also opens a chat prompt."""
    from aidaemon.cli.restarts import supervised

    with supervised() as notifier:
        _run(context, prompt, notifier)


def _run(context: typer.Context, prompt: bool, notifier: "Notifier") -> None:
    config = session(context).config
    from aidaemon.cli.host import Host
    from aidaemon.cli.logs import set_log_level
    from aidaemon.engine.sign_ins import SignIns

    _wait_for_commands(config.state_dir)
    chatting = prompt and sys.stdin.isatty() and sys.stdout.isatty()
    with Host(config, transient=False, reloads=not chatting, notifier=notifier) as host:
        # Under a service manager the output is a log, where the link must never be.
        if sys.stdout.isatty():
            show(f"Console: {session(context).call(SignIns.link)}")
        if not chatting:
            host.wait()
            return
        host.wait_for_model()
        if config.settings.daemon.log_level == "info":
            set_log_level("warning")
        try:
            _chat(session(context), host.endpoint, "main")
        except AidaemonError:
            if not host.is_stopping:
                raise


def chat(
    context: typer.Context,
    conversation: Annotated[str, typer.Option(help="The conversation to continue.")] = "main",
    project: Project = "",
    agent: Agent = "",
) -> None:
    """Have a conversation."""
    current = session(context)
    with current.daemon() as endpoint:
        if project or agent:
            from aidaemon.engine.projects import Projects

            current.project = project
            current.call(Projects.choose_for_terminal, conversation, agent or None)
        _chat(current, endpoint, conversation)


def ask(
    context: typer.Context,
    text: Annotated[list[str], typer.Argument(help="The question; - reads standard input.")],
    conversation: Annotated[
        str | None, typer.Option(help="Keep history under this name. Default: no history.")
    ] = None,
    file: Annotated[list[Path] | None, typer.Option(help="Attach a file; repeatable.")] = None,
    project: Project = "",
    agent: Agent = "",
    kind: Kind = "",
    path: Paths = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Ask one question."""
    from aidaemon.channels.terminal.files import attachment

    question = " ".join(_standard_input() if word == "-" else word for word in text)
    body = {
        "text": question,
        "piped": "-" in text,
        "conversation": conversation,
        "id": uuid.uuid4().hex,
        "files": [attachment(each) for each in file or ()],
        **{"project": project, "agent": agent, "kind": kind, "paths": path},
    }
    for number in (signal.SIGTERM, signal.SIGHUP):
        # As Ctrl-C does, these stop the turn too. Under nohup, a hang-up stays ignored.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    turn = _answered(session(context), body, yes)
    if as_json:
        show_json(turn)
    elif turn["status"] == "failed":
        raise AidaemonError(turn["reply"])
    elif sys.stdout.isatty():
        from aidaemon.channels.terminal.screen import Screen

        Screen().reply(turn["reply"])
    else:
        show(turn["reply"])
    for artifact in turn["artifacts"]:
        place = unquote(urlsplit(artifact["url"]).path.partition("/assets/tools/")[2])
        remark(f"File: {session(context).config.state_dir / 'artifacts' / place}")
    if turn["status"] == "failed":
        raise typer.Exit(1)


def _wait_for_commands(state_dir: Path) -> None:
    told = False
    while (holder := lock.holder(state_dir)) and holder.transient:
        if not told:
            remark(f"Waiting for another aidaemon command (process {holder.pid}) to end.")
            told = True
        time.sleep(0.1)


def _answered(current: Session, body: dict[str, Any], yes: bool) -> Any:
    def ask() -> Any:
        with current.daemon() as endpoint:
            return _exchange(endpoint, body, yes)

    # The id makes it the same turn, whichever daemon finishes it.
    return Backoff(1, 2).retrying(ask, Unreachable, _ATTEMPTS)()


def _exchange(endpoint: Endpoint, body: dict[str, Any], yes: bool) -> Any:
    said = ""
    try:
        turn = post(endpoint, "/internal/ask", body)
        while approval := turn["approval"]:
            # What the model said before the question is part of the answer, and comes only once.
            said += turn["reply"].rpartition(approval["summary"])[0]
            answer = {"approve": confirm(approval["summary"], yes)}
            turn = post(endpoint, f"/internal/approvals/{approval['id']}", answer)
        return turn | {"reply": said + turn["reply"]}
    except (KeyboardInterrupt, typer.Abort, InvalidInput):
        if said:
            remark(said.strip())
        # Left alone, the question would go on running with nobody to see it.
        stop = {"text": "/stop", "id": uuid.uuid4().hex, "about": body["id"], "files": []}
        with suppress(Unreachable):
            post(endpoint, "/internal/ask", body | stop, secs=_STOP_SECS)
        raise


def _standard_input() -> str:
    from aidaemon.core.encoding import decode_text
    from aidaemon.core.turns import MAX_MESSAGE_CHARS

    most = 4 * MAX_MESSAGE_CHARS
    data = sys.stdin.buffer.read(most + 1)
    if len(data) > most:
        raise InvalidInput(f"The input is over the limit of {MAX_MESSAGE_CHARS:,} characters.")
    return decode_text(data)


def _chat(current: Session, endpoint: Endpoint, conversation: str) -> None:
    import asyncio

    from aidaemon.channels.terminal.chat import chat
    from aidaemon.core.turns import PROMPT_HISTORY
    from aidaemon.skills.vault import Vault

    history = current.config.state_dir / PROMPT_HISTORY
    redactor = Redactor([*current.config.secrets, endpoint.token])
    Vault(current.config.state_dir).teach(redactor)
    if not asyncio.run(chat(endpoint.url, endpoint.token, conversation, history, redactor)):
        raise typer.Exit(1)
