"""From a reply to the chunks that are stored, and from a chunk to Slack's arguments."""

from aidaemon.channels.slack.api import Json
from aidaemon.channels.slack.markup import escaped, without_pings
from aidaemon.channels.splitting import split, with_tables_as_code
from aidaemon.core.channels import Chunk, Outgoing
from aidaemon.core.text import one_line, well_formed

# A Markdown block holds 12,000 characters, and a table 10,000.
MAX_CHARS = 10_000
_NOTIFICATION_CHARS = 300
_LABEL_CHARS = 75
_BUTTONS_A_BLOCK = 25


def chunks_of(outgoing: Outgoing) -> list[Chunk]:
    texts = split(without_pings(well_formed(outgoing.text)), MAX_CHARS)
    chunks: list[Chunk] = [{"text": text} for text in texts]
    if outgoing.buttons:
        chunks = chunks or [{"text": "Choose one."}]
        chunks[-1]["buttons"] = [[button.label, button.command] for button in outgoing.buttons]
    return chunks + [{"file": file.path, "name": file.filename} for file in outgoing.files]


def rich(chunk: Chunk) -> Json:
    buttons = [
        {
            "type": "button",
            "action_id": f"command-{number}",
            "text": {"type": "plain_text", "text": one_line(label, _LABEL_CHARS)},
            "value": command,
        }
        for number, (label, command) in enumerate(chunk.get("buttons", ()))
    ]
    actions = [
        {"type": "actions", "elements": buttons[at : at + _BUTTONS_A_BLOCK]}
        for at in range(0, len(buttons), _BUTTONS_A_BLOCK)
    ]
    return {
        # Beside blocks, this shows only in notifications.
        "text": escaped(one_line(chunk["text"], _NOTIFICATION_CHARS)),
        "blocks": [{"type": "markdown", "text": chunk["text"]}, *actions],
    }


def plain(chunk: Chunk) -> Json:
    """For when Slack won't take the blocks."""
    choices = [f"{label}: send `!{command[1:]}`" for label, command in chunk.get("buttons", ())]
    return {"text": escaped("\n".join([with_tables_as_code(chunk["text"]), *choices]))}


def pressed(message: Json, note: str) -> Json:
    """The message with a note in place of its buttons."""
    kept = [block for block in message.get("blocks", ()) if block["type"] != "actions"]
    context = {"type": "context", "elements": [{"type": "plain_text", "text": note}]}
    return {"ts": message["ts"], "text": message.get("text"), "blocks": [*kept, context]}
