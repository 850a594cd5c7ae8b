"""Let only the analyst's own page in: not another site in their browser, nor another user of the machine."""

import secrets

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port will do, since a tunnel may end on another. A site that points its own name at us is refused.
LOOPBACK_NAMES = ("127.0.0.1", "localhost")
# Room for a long mail that is pasted to be explained.
MOST_REQUEST_BYTES = 2**20


class Guard:
    """Wraps the application: checks each request, and adds the security headers to each response."""

    def __init__(self, app: ASGIApp, token: str, content_policy: str) -> None:
        self._app, self._token = app, token.encode()
        self._headers = [
            (b"content-security-policy", content_policy.encode()),
            (b"x-content-type-options", b"nosniff"),
            (b"referrer-policy", b"same-origin"),
            (b"cache-control", b"no-store"),
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *self._headers]
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> PlainTextResponse | None:
        host = request.headers.get("host", "")
        name, _, port = host.partition(":")
        if name not in LOOPBACK_NAMES or not (port or "0").isdigit():
            return PlainTextResponse("This page answers only as 127.0.0.1 or localhost.", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This page takes no request from another origin.", 403)
        # Not a cookie, which a browser would also send to every other port of this machine.
        token = request.headers.get("x-siftline-token") or request.query_params.get("token", "")
        if not secrets.compare_digest(token.encode(errors="replace"), self._token):
            return PlainTextResponse(
                "Open the whole address that `siftline teach` printed, with its token.", 403
            )
        length = request.headers.get("content-length", "" if request.method == "POST" else "0")
        if not length.isdigit() or int(length) > MOST_REQUEST_BYTES:
            return PlainTextResponse(f"A request may hold up to {MOST_REQUEST_BYTES:,} bytes.", 413)
        return None
