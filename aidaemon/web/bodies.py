"""Reading a request's body, as JSON or as a form, into a checked shape."""

import asyncio
import base64
from collections.abc import Callable, Mapping
from typing import Annotated, TypeVar
from urllib.parse import unquote

from aiohttp import web
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from aidaemon.core.codec import explain
from aidaemon.core.errors import InvalidInput, TooLarge
from aidaemon.core.intake import Excessive, read_json
from aidaemon.core.text import well_formed
from aidaemon.core.turns import Upload

MAX_BODY_BYTES = 70_000_000
# One emoji makes a text take four bytes a character, in each of its copies.
MAX_MEMBER_BYTES = 20_000_000
TOO_LARGE = (
    f"The request is over {MAX_BODY_BYTES // 10**6} MB, or {MAX_MEMBER_BYTES // 10**6} MB with the "
    "chat token. Send less."
)
_QUICK_BYTES = 20_000
# Is told the size of the body.
ON_READ = web.RequestKey[Callable[[int], None]]("on_read")

Name = Annotated[str, Field(min_length=1, max_length=200)]


class Body(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


def decoded(text: bytes) -> bytes:
    """Takes the URL-safe alphabet too, and lines as the `base64` command wraps them."""
    return base64.b64decode(b"".join(text.split()), b"-_", validate=True)


class File(Body):
    name: str
    base64: Annotated[bytes, AfterValidator(decoded)]


class WithFiles(Body):
    files: list[File] = Field(default_factory=list)

    @property
    def uploads(self) -> list[Upload]:
        return [Upload(file.name, file.base64) for file in self.files]


B = TypeVar("B", bound=Body)


async def read_body(request: web.Request, shape: type[B]) -> B:
    if (request.content_length or 0) > request.client_max_size:
        raise TooLarge(TOO_LARGE)
    if request.content_type == "multipart/form-data":
        return validated(await _form(request), shape)
    data = await _content(request)
    return (
        parse(data, shape)
        if len(data) < _QUICK_BYTES
        else await asyncio.to_thread(parse, data, shape)
    )


async def _content(request: web.Request) -> bytearray:
    """`request.read` would keep a copy for as long as the connection stays open."""
    data = bytearray()
    async for chunk in request.content.iter_any():
        data += chunk
        if len(data) > request.client_max_size:
            raise TooLarge(TOO_LARGE)
    if on_read := request.get(ON_READ):
        on_read(len(data))
    return data


async def _form(request: web.Request) -> dict[str, object]:
    """A form as the JSON that says the same."""
    try:
        form = await request.post()
    except (ValueError, LookupError, AssertionError) as error:
        raise InvalidInput(f"The form can't be read: {error}.") from None

    def encoded(part: web.FileField) -> dict[str, object]:
        with part.file:
            return _mended(
                {"name": unquote(part.filename), "base64": base64.b64encode(part.file.read())}
            )

    parts = [part for part in form.values() if isinstance(part, web.FileField)]
    files = [await asyncio.to_thread(encoded, part) for part in parts]
    return _mended({key: v for key, v in form.items() if isinstance(v, str)}) | {"files": files}


def parse(data: bytearray | str, shape: type[B]) -> B:
    try:
        value = read_json(data, object_hook=_mended)
    except Excessive as error:
        raise TooLarge(f"The body is too large: {error}. Send less.") from None
    except ValueError as error:
        raise InvalidInput(f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidInput("The body must be a JSON object.")
    return validated(value, shape)


def validated(value: Mapping[str, object], shape: type[B]) -> B:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None


def _mended(fields: dict[str, object]) -> dict[str, object]:
    """JavaScript clients send half a surrogate pair when they cut a text inside an emoji."""
    return {key: well_formed(v) if isinstance(v, str) else v for key, v in fields.items()}
