"""Which requests the console takes: their host, origin, cookie and CSRF token.

A browser sends a cookie to every port of its host, but only under the cookie's path. So each
session has a path that can't be guessed, even from the cookie, and the cookie counts only there.
"""

import re
from ipaddress import ip_address

from aiohttp import web
from yarl import URL

from aidaemon.config.schema import HttpSettings
from aidaemon.core.errors import Forbidden
from aidaemon.core.secrets import is_same
from aidaemon.engine.sign_ins import SESSION_SECS, Session, SignIns
from aidaemon.web.console.routes import ROOT

_COOKIE = "aidaemon-session"
_PLACE = re.compile(r"^s-[0-9a-f]{32}/")


def page_of(request: web.Request) -> str:
    """Without the session's path."""
    return _PLACE.sub("", request.match_info["page"])


class Guard:
    def __init__(self, settings: HttpSettings, sign_ins: SignIns) -> None:
        self._public = URL(settings.public_url) if settings.public_url else None
        self._names = {"localhost", settings.host.lower(), self._public and self._public.raw_host}
        self._sign_ins = sign_ins
        self._digest = sign_ins.digest

    def check(self, request: web.Request) -> None:
        """A name that we don't know may be a stranger's, pointed at this machine."""
        try:
            own = URL(f"http://{request.host}")
            known = own.raw_host in self._names or bool(ip_address(own.host or ""))
        except ValueError:
            known = False
        if not known:
            raise Forbidden(
                "The console is not served under this host name. Behind a proxy, set "
                "[http] public_url to the address that browsers use."
            )
        if request.method == "POST" and not self._proxied(request):
            # The public host under another origin: http, where public_url says https.
            downgraded = self._public and self._public.host_port_subcomponent == request.host
            if downgraded or request.headers.get("Origin") != f"http://{request.host}":
                raise Forbidden(
                    "That request came from another site. Behind a proxy, set [http] public_url "
                    "to the address that browsers use."
                )

    async def session(self, request: web.Request) -> Session | None:
        return await self._sign_ins.find(self.secret(request))

    def secret(self, request: web.Request) -> str:
        """Empty unless the cookie comes to its own session's path."""
        secret = request.cookies.get(_COOKIE, "")
        place = request.match_info["page"].removesuffix(page_of(request))
        return secret if is_same(place, self._place(secret)) else ""

    def csrf_token(self, request: web.Request) -> str:
        return self._digest(f"csrf {self.secret(request)}")

    def check_csrf(self, request: web.Request) -> None:
        given = request.headers.get("X-CSRF-Token", "")
        if not is_same(given, self.csrf_token(request)):
            raise Forbidden("This page is from an earlier sign-in. Copy your text, and reload it.")

    def set_cookie(self, request: web.Request, response: web.Response, secret: str) -> None:
        public = self._public if self._proxied(request) else None
        response.set_cookie(
            _COOKIE,
            secret,
            max_age=SESSION_SECS,
            path=self.home(request, secret),
            secure=bool(public and public.scheme == "https"),
            httponly=True,
            samesite="Strict",
        )

    def home(self, request: web.Request, secret: str) -> str:
        """Where the session's pages lie, as the browser sees it."""
        prefix = (
            self._public.raw_path.rstrip("/") if self._public and self._proxied(request) else ""
        )
        return prefix + ROOT + self._place(secret)

    def _place(self, secret: str) -> str:
        return f"s-{self._digest(f'place {secret}')[:32]}/"

    def _proxied(self, request: web.Request) -> bool:
        origin = request.headers.get("Origin")
        return self._public is not None and origin == str(self._public.origin())
