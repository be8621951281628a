"""cron/jobs.json, and the time zone in which its jobs run."""

import os
from typing import Any

from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.found import Found, Schedule
from aidaemon.features.moving.hermes.history import LOCAL
from aidaemon.features.moving.hermes.home import Home, listed, table

_NOT_KEPT = ("model", "workdir", "context_from", "enabled_toolsets")


def read(home: Home, found: Found) -> None:
    zones = (home.variable("HERMES_TIMEZONE"), os.getenv("HERMES_TIMEZONE"), home.get("timezone"))
    if zone := str(next(filter(None, zones), "")).strip():
        found.settings["daemon", "timezone"] = zone
    with found.reading("schedule", "cron/jobs.json"):
        data = home.json("cron/jobs.json") or []
        for number, job in enumerate(data if isinstance(data, list) else data["jobs"], 1):
            name = str(table(job).get("name") or table(job).get("id") or f"Job {number}")
            with found.reading("schedule", name):
                found.schedules.append(_schedule(name, job, zone))


def _schedule(name: str, job: dict[str, Any], zone: str) -> Schedule:
    if job.get("state") == "completed":
        raise InvalidInput("It has had its last run.")
    if job.get("script"):
        raise InvalidInput("It runs a script. Put that in a skill, and make a watch of it.")
    skills = [f"Use the skill {skill}." for skill in listed(job.get("skills") or job.get("skill"))]
    prompt = " ".join([*skills, job.get("prompt") or ""])
    origin, maker = table(job.get("origin")), ""
    if origin and origin["platform"] not in LOCAL:
        maker = f"{origin['platform']}:{origin.get('user_id') or origin['chat_id']}"
    when = _when(job["schedule"])
    return Schedule(name, when, prompt, timezone=zone, note=_note(job), maker=maker)


def _when(schedule: dict[str, Any]) -> str:
    match schedule["kind"]:
        case "interval":
            return f"every {schedule['minutes']}m"
        case "once":
            return str(schedule["run_at"])
        case "cron" if len(schedule["expr"].split()) == 5:
            return str(schedule["expr"])
    raise InvalidInput("Its timing is none of a cron line of five fields, an interval or a date.")


def _note(job: dict[str, Any]) -> str:
    notes = []
    if not job.get("enabled", True):
        notes.append("It was paused there too.")
    if (target := job.get("deliver") or "local") != "origin":
        notes.append(f"It answers in the owner's private chat, not to {target}.")
    if job["schedule"]["kind"] != "once" and (times := table(job.get("repeat")).get("times")):
        notes.append(f"It won't stop after {times} runs.")
    if lost := [key for key in _NOT_KEPT if job.get(key)]:
        notes.append(f"It comes without its {', '.join(lost)}.")
    return " ".join(notes)
