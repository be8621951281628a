"""Cron jobs, and the heartbeat."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.found import Found, Schedule
from aidaemon.features.moving.openclaw.config import dig, load
from aidaemon.features.moving.openclaw.people import plain_id
from aidaemon.features.moving.openclaw.source import Source
from aidaemon.features.moving.openclaw.templates import own_entries
from aidaemon.features.moving.reading import read_text

_UPKEEP = re.compile(r"memory-core:|skill-collection-review:|\[managed-by=")
_PRIVATE_CHAT = re.compile(r"agent:[^:]+:(\w+):(?:[^:]+:)?(?:direct|dm):(.+?)(?::thread:.*)?")
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def read_schedules(source: Source, found: Found) -> None:
    checklist = ""
    scratch = {row["job_id"]: row["content"] for row in source.tables["cron_job_scratch"]}
    for job in _jobs(source, found):
        with found.reading("schedule", name := str(job.get("name") or job.get("id"))):
            notes = scratch.get(job.get("id")) or ""
            if (job.get("agentId") or source.agent).lower() != source.agent:
                raise InvalidInput("It belongs to another agent.")
            if dig(job, "payload", "kind") == "heartbeat":
                checklist = notes
            else:
                found.schedules.append(_schedule(name, job, notes))
    with found.reading("schedule", "heartbeat"):
        _heartbeat(source, found, checklist or read_text(source.workspace / "HEARTBEAT.md"))


def _jobs(source: Source, found: Found) -> Iterator[dict[str, Any]]:
    rows = sorted(source.tables["cron_jobs"], key=lambda row: row["sort_order"])
    for row in rows:
        with found.reading("schedule", row["name"]):
            yield {**json.loads(row["job_json"]), "enabled": bool(row["enabled"])}
    if not rows:
        file = source.path(source.get("cron", "store") or "cron/jobs.json")
        with found.reading("file", file.name):
            stored = load(file)
            jobs = stored if isinstance(stored, list) else stored.get("jobs", [])
            yield from (job for job in jobs if isinstance(job, dict))


def _schedule(name: str, job: dict[str, Any], scratch: str) -> Schedule:
    payload, times = job["payload"], job["schedule"]
    if any(_UPKEEP.match(job.get(key) or "") for key in ("declarationKey", "description")):
        raise InvalidInput("It is OpenClaw's own upkeep.")
    if payload["kind"] not in ("agentTurn", "systemEvent"):
        raise InvalidInput("It runs a command or a script, not a prompt.")
    if job.get("trigger"):
        raise InvalidInput("A script decides when it fires. Make it a watch.")
    prompt = payload.get("message") or payload["text"]
    if payload["kind"] == "systemEvent":
        prompt = f"This is due now. Act on it, or remind me of it:\n\n{prompt}"
    if scratch.strip():
        prompt += f"\n\nNotes for this job:\n\n{scratch.strip()}"
    delivery = job.get("delivery") or payload
    differences = {
        "It was switched off there.": job.get("enabled") is False,
        "It answers in your private chat here.": delivery.get("to"),
        "It uses the usual model here.": payload.get("model"),
        "Its tools are not narrowed here.": payload.get("toolsAllow") not in (None, ["*"]),
    }
    note = " ".join(text for text, applies in differences.items() if applies)
    chat = _PRIVATE_CHAT.fullmatch(dig(job, "owner", "sessionKey") or job.get("sessionKey") or "")
    maker = f"{chat[1]}:{plain_id(chat[1], chat[2])}" if chat else ""
    zone = times.get("tz") or ""
    return Schedule(name, _when(times), prompt=prompt, timezone=zone, note=note, maker=maker)


def _when(times: dict[str, Any]) -> str:
    match times["kind"]:
        case "cron":
            fields = (times.get("expr") or times["cron"]).split()
            if len(fields) == 6 and not fields.pop(0).isdigit():
                raise InvalidInput("It fires several times a minute, which a cron line can't here.")
            return " ".join(fields).replace("?", "*")
        case "every":
            seconds = max(1, round(times["everyMs"] / 1000))
            return next(f"every {seconds // n}{unit}" for unit, n in _UNITS if seconds % n == 0)
        case "at" if "at" in times:
            at = datetime.fromisoformat(times["at"])
            return at.replace(tzinfo=at.tzinfo or UTC).isoformat(timespec="seconds")
        case "at":
            return datetime.fromtimestamp(int(times["atMs"]) // 1000, UTC).isoformat()
    raise InvalidInput("A command sets it off, not the time. Make it a watch or a background job.")


def _heartbeat(source: Source, found: Found, checklist: str) -> None:
    own = source.of_agent("heartbeat", "prompt") or ""
    tasks = "\n".join(f"- {entry.text}" for entry in own_entries(checklist))
    if not own and not tasks:
        return
    every = str(source.of_agent("heartbeat", "every") or "30m")
    if not re.search("[1-9]", every):
        raise InvalidInput("It is switched off there.")
    prompt = f"{own or 'Go through this list, and report only what needs me.'}\n\n{tasks}".strip()
    limited = source.of_agent("heartbeat", "activeHours")
    note = "It is not limited to its active hours here." if limited else ""
    when = f"every {every}{'m' * every.isdigit()}"
    found.schedules.append(Schedule("heartbeat", when, prompt=prompt, note=note))
