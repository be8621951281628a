"""What a delivery's headers and body say."""

import hashlib
import hmac
import json
import re
from contextlib import suppress
from urllib.parse import parse_qs

from aidaemon.core.intake import read_json
from aidaemon.core.secrets import is_same
from aidaemon.core.text import well_formed
from aidaemon.ui.pages import Post

_ID_HEADERS = (
    *("X-GitHub-Delivery", "X-Gitea-Delivery", "Idempotency-Key", "X-Gitlab-Event-UUID"),
    *("Webhook-Id", "X-Delivery-Id", "X-Request-Id"),
)
_EVENT_HEADERS = ("X-GitHub-Event", "X-Gitea-Event", "X-Gitlab-Event")


def is_authentic(post: Post, secret: str) -> bool:
    digest = hmac.new(secret.encode(), post.body, hashlib.sha256).hexdigest()
    scheme, _, token = post.headers.get("Authorization", "").partition(" ")
    signed = is_same(
        post.headers.get("X-Hub-Signature-256", "").strip().lower(), f"sha256={digest}"
    )
    return signed or (scheme.lower() == "bearer" and is_same(token.strip(), secret))


def delivery_id(post: Post) -> str | None:
    given = next(filter(None, map(post.headers.get, _ID_HEADERS)), None)
    return given and hashlib.sha256(given.encode(errors="replace")).hexdigest()


def event(post: Post) -> str:
    """The signature doesn't cover headers, so only a short name gets through."""
    given = next(filter(None, map(post.headers.get, _EVENT_HEADERS)), "")
    return given if re.fullmatch(r"[\w .-]{1,40}", given, re.ASCII) else ""


def text_of(post: Post) -> str:
    text = post.body.decode("utf-8-sig", "replace")
    # GitHub sends its JSON so by default.
    if text.startswith("payload="):
        text = parse_qs(text.partition("&")[0]).get("payload", [""])[0]
    with suppress(ValueError):
        text = json.dumps(read_json(text), ensure_ascii=False, separators=(",", ":"))
    return well_formed(text).strip() or "(Empty.)"
