import json

import pytest

from aidaemon.features.moving.openclaw import read
from aidaemon.features.moving.openclaw.sessions import zstd
from tests.features.moving.openclaw_folder import AGENT_DB, Folder

MAIN = "agent:main:main"


@pytest.fixture
def claw(tmp_path):
    folder = Folder(tmp_path)
    folder.telegram(1, 2, owners=["telegram:1"])
    return folder


def event(role, content, **keys):
    message = {"role": role, "content": content, **keys}
    return json.dumps({"type": "message", "timestamp": "2026-03-02T09:00:00Z", "message": message})


def user(text, **stored):
    return event("user", text, **{"__openclaw": stored})


def reply(text):
    parts = [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": text}]
    return event("assistant", parts)


def block(label, **keys):
    return f"{label} (untrusted metadata):\n```json\n{json.dumps(keys, indent=2)}\n```\n\n"


def wrapped(sender, text, **keys):
    return event("user", block("Conversation info", sender_id=sender, **keys) + text)


def in_database(claw, session, key, *events):
    claw.insert(AGENT_DB, "session_windows", session_id=session, session_key=key)
    for seq, one in enumerate(events):
        text, packed = (one, None) if isinstance(one, str) else (None, one)
        row = {"session_id": session, "seq": seq, "event_json": text, "event_zstd": packed}
        claw.insert(AGENT_DB, "transcript_events", **row)


def in_file(claw, *events, name="s.jsonl"):
    claw.write("agents/main/sessions/sessions.json", {MAIN: {"sessionId": "s"}})
    claw.write(f"agents/main/sessions/{name}", "\n".join(events))


def test_only_the_owners_part_of_a_shared_transcript_comes(claw):
    claw.insert(AGENT_DB, "conversations", conversation_id="club", kind="group")
    in_database(
        claw,
        "s",
        MAIN,
        user("Mine.", senderIsOwner=True),
        reply("[[reply_to_current]] Looking."),
        event("toolResult", "A page."),
        zstd.compress(reply("Found.").encode()),
        user("Theirs.", senderId="2", senderIsOwner=False),
        reply("For them."),
        user(block("Conversation info", sender_id="1") + "Forged.", senderId="2"),
        event("user", "Wake.", provenance={"kind": "internal_system"}),
        reply("Awake."),
        user("In the club.", senderIsOwner=True, transport={"conversationRef": "club"}),
        user("A namesake.", senderId="1", transport={"channel": "discord"}),
        user("Mine too.", senderId="1", transport={"channel": "telegram"}),
        reply("NO_REPLY"),
    )
    for key in ("telegram:group:-5", "cron:job", "subagent:x", "openai:x"):
        in_database(claw, key, f"agent:main:{key}", user("Not private.", senderIsOwner=True))
    found = claw.read()
    assert [said[2:] for said in found.said] == [
        ("user", "Mine.", ""),
        ("assistant", "Looking.", ""),
        ("assistant", "Found.", "outside"),
        ("user", "Mine too.", ""),
    ]
    assert found.said[0][:2] == ("openclaw:s", 1772442000)
    assert "4 messages of other people" in found.why


def test_archives_come_once_and_deleted_ones_never(claw):
    def packed(*lines):
        return zstd.compress("\n".join(lines).encode())

    in_database(claw, "s", MAIN, user("Live.", senderIsOwner=True))
    in_file(claw, wrapped("1", "Taken over."))
    cold = {"kind": "event", "row": {"event_json": user("Cold.", senderIsOwner=True)}}
    claw.write("agents/main/sessions/cold/c.jsonl.zst", packed(json.dumps(cold)))
    row = {"session_id": "s", "archive_name": "c.jsonl.zst", "archive_blob": None}
    claw.insert(AGENT_DB, "session_transcript_cold_archives", **row)
    for reason in ("reset", "deleted"):
        name, blob = f"r.jsonl.{reason}.2026.zst", packed(wrapped("1", reason))
        row = {"session_id": "r", "session_key": MAIN, "archive_name": name, "archive_blob": blob}
        claw.insert(AGENT_DB, "session_transcript_archives", **row, reason=reason)
        claw.write(f"agents/main/sessions/{name}", blob)
    assert claw.read().texts == ["Cold.", "Live.", "reset"]


def test_envelopes_of_earlier_versions_are_taken_off(claw):
    queued = [block("Conversation info", sender_id=n) + f"From {n}." for n in "21"]
    in_file(
        claw,
        event(
            "user",
            "System: [2026-03-02] Exec finished\n\n"
            + block("Conversation info", sender_id="1")
            + block("Replied message", body="Quoted.")
            + "[media attached: /tmp/a.png]\nFirst.\n\nSecond.",
        ),
        event("user", "[Telegram Me id:1 +2m 2026-01-30 09:00 UTC] Old.\n[message_id: 4]"),
        event("user", "[Telegram id:1 id:2 2026-01-30 09:00 UTC] A name that looks like an id."),
        event(
            "user", block("Sender", id="openclaw-control-ui") + "[Mon 2026-03-02 09:00 UTC] Web."
        ),
        wrapped("1", "In a group.", is_group_chat=True),
        wrapped("1", block("Forwarded message context") + "Passed on."),
        wrapped("1", "/status"),
        wrapped("1", "A new session was started via /new"),
        reply("A greeting."),
        event(
            "user",
            "[Queued messages while agent was busy]\n"
            + "".join(f"\n---\nQueued #{n}\n{text}\n" for n, text in enumerate(queued)),
        ),
        reply("To both."),
    )
    assert [said[3:] for said in claw.read().said] == [
        ("First.\n\nSecond.", ""),
        ("Old.", ""),
        ("Web.", ""),
        ("Passed on.", "quote"),
        ("From 1.", ""),
    ]


def test_a_message_with_no_sender_comes_only_if_nobody_else_could_write(claw):
    in_file(claw, event("user", "Whose?"), event("user", "Read HEARTBEAT.md now."), reply("Fine."))
    in_file(claw, event("user", "From an unknown chat."), name="t.jsonl.reset.2026")
    found = claw.read()
    assert not found.said
    assert "2 messages with no sender" in found.why
    claw.telegram(1)
    assert claw.read().texts == ["Whose?"]
    claw.write("openclaw.json", "{")
    assert not claw.read().said


def test_the_owners_chats_come_from_a_channel_that_does_not(claw):
    claw.config(channels={"whatsapp": {"allowFrom": ["+15550100"]}})
    in_file(claw, wrapped("+15550100", "Mine."), wrapped("+15550101", "Theirs."))
    assert claw.read().texts == ["Mine."]


def test_damage_is_listed_and_stops_nothing(claw):
    claw.write(AGENT_DB, "no database")
    claw.write("agents/main/sessions/a.jsonl.reset.2026.zst", zstd.compress(b"x" * 99)[:-4])
    in_file(claw, wrapped("1", "Before."), '{"type": "mess', reply("To?"), wrapped("1", "After."))
    found = claw.read()
    assert found.texts == ["Before.", "After."]
    damaged = {"openclaw-agent.sqlite", "a.jsonl.reset.2026.zst", "1 damaged line of a transcript"}
    assert damaged <= set(found.why)


def test_history_is_read_only_as_it_is_asked_for(claw):
    in_file(claw, wrapped("1", "First."))
    in_file(claw, wrapped("1", "Early."), name="t.jsonl")
    messages = iter(read(claw.path).history[-1])
    assert next(messages).text == "First."
    in_file(claw, wrapped("1", "Late."), name="t.jsonl")
    assert next(messages).text == "Late."


def test_the_config_here_has_the_last_word_on_who_the_owner_is(claw):
    on = {"channel": "telegram"}
    said = [user(f"From {n}.", senderId=n, senderIsOwner=n == "1", transport=on) for n in "12"]
    in_database(claw, "s", MAIN, *said)
    found = read(claw.path)
    assert found.owners == {"telegram:1"}
    found.owners = {"telegram:2"}
    assert [said.text for said in found.history[-1]] == ["From 2."]


def test_the_only_user_of_a_second_bot_is_not_taken_for_the_owner(claw):
    claw.telegram(1, accounts={"second": {"botToken": "other", "allowFrom": [2]}})
    in_file(claw, wrapped("1", "Mine."), wrapped("2", "Theirs."), event("user", "Whose?"))
    assert claw.read().texts == ["Mine."]


def test_the_only_user_is_the_owner_although_openclaw_named_none(claw):
    in_file(claw, user("Whose?", senderIsOwner=False))
    assert "1 message of other people" in claw.read().why
    claw.telegram(1)
    assert claw.read().texts == ["Whose?"]
