"""The page and its requests, served on loopback."""

import base64
import gc
import hashlib
import json
import os
import secrets
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any

import uvicorn
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from siftline.api import Classifier
from siftline.errors import SiftlineError, UsageError
from siftline.model.inputs import Label
from siftline.page import views
from siftline.page.desk import Desk
from siftline.page.guard import Guard
from siftline.page.new_kinds import new_kinds
from siftline.page.views import Json

# In the order in which they run: each may use what those before it define.
SCRIPTS = ("dom.js", "picker.js", "progress.js", "answering.js", "kinds.js", "past.js", "tools.js", "main.js")
GROUPS_SHOWN = 10
# An answer gives up the interpreter at each of some fifty system calls, and waits this long for the learning
# threads to hand it back. Python's default of 5 ms would add up to far more than a key may take.
SWITCH_SECONDS = 0.0001


class Asked(BaseModel):
    """What a request may hold."""

    tab: str = ""
    key: str = ""
    text: str = ""
    labels: dict[str, Label | None] = {}
    """By text key."""


class Actions:
    """What the page can ask for. Each public method is a request under /api/."""

    def __init__(self, desk: Desk, marker: Classifier, write_draft: Callable[[], Json]) -> None:
        """`marker` finds the terms in a text, and what cleaning sets aside."""
        self._desk, self._marker, self._write_draft = desk, marker, write_draft

    def card(self, asked: Asked) -> Json:
        card, progress = self._desk.card(asked.tab), views.progress(self._desk)
        shown = card and {
            "key": card.key,
            "pieces": views.pieces(self._marker.explain(card.question.text)),
            "likely": [each._asdict() for each in card.likely],
        }
        return {"card": shown, "progress": progress}

    def answer(self, asked: Asked) -> Json:
        self._desk.answer(asked.labels)
        return self.card(asked)

    def skip(self, asked: Asked) -> Json:
        self._desk.skip(asked.key)
        return self.card(asked)

    def undo(self, asked: Asked) -> Json:
        if asked.labels:
            self._desk.answer(asked.labels)
        self._desk.ask_again(asked.tab, asked.key)
        return self.card(asked)

    def progress(self, asked: Asked) -> Json:
        self._desk.refresh()
        return {"progress": views.progress(self._desk)}

    def past(self, asked: Asked) -> Json:
        return views.past_answers(self._desk, asked.text)

    def kinds(self, asked: Asked) -> Json:
        return {"groups": list(map(views.group, new_kinds(self._desk.learner.current(), GROUPS_SHOWN)))}

    def explain(self, asked: Asked) -> Json:
        return views.explanation(self._desk.learner.classifier().explain(asked.text))

    def draft(self, asked: Asked) -> Json:
        return self._write_draft()


def application(actions: Actions, token: str) -> ASGIApp:
    static = files("siftline.page") / "static"
    style = (static / "page.css").read_text("utf-8")
    script = "\n".join((static / name).read_text("utf-8") for name in SCRIPTS)
    # One document holds it all, so that no request ever comes without the token.
    page = (
        (static / "page.html")
        .read_text("utf-8")
        .replace("/* style */", style)
        .replace("/* script */", script)
    )
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    routes = [Route("/", lambda request: HTMLResponse(page))] + [
        Route(f"/api/{name}", _endpoint(getattr(actions, name)), methods=["POST"])
        for name in vars(Actions)
        if not name.startswith("_")
    ]
    return Guard(Starlette(routes=routes), token, policy)


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(actions: Actions, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Serve until Ctrl-C or SIGTERM. `announce` is given the page's address."""
    token = secrets.token_urlsafe(24)
    # No access log: its lines would hold the token.
    config = uvicorn.Config(
        application(actions, token),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    # Once it has stopped, uvicorn raises the signal again. SIGTERM would then end us before any cleaning up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    announce(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}")
    sys.setswitchinterval(SWITCH_SECONDS)
    # A full collection would walk the libraries' objects, and stop every thread for a tenth of a second.
    gc.freeze()
    # The linear algebra leaves a core to the page and the browser.
    with suppress(KeyboardInterrupt), threadpool_limits(max(1, (os.cpu_count() or 1) - 1)):
        uvicorn.Server(config).run([listener])


def _endpoint(action: Callable[[Asked], Json]) -> Callable[[Request], Any]:
    async def endpoint(request: Request) -> Response:
        try:
            asked = Asked.model_validate_json(await request.body())
            answer, status = await run_in_threadpool(action, asked), 200
        except ValidationError:
            answer, status = {"error": "The request is not one that this page makes."}, 400
        except SiftlineError as error:
            answer, status = {"error": str(error)}, 409
        # With every character escaped, half an emoji in a text cannot stop the answer.
        return Response(json.dumps(answer), status, media_type="application/json")

    return endpoint


def _digest(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
