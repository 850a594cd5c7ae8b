"""Access tokens that are renewed before they expire, and OAuth's client-credentials grant to get them."""

import base64
import json
import logging
import math
import re
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPException
from threading import Event, Lock, Thread
from typing import Any
from urllib import request
from urllib.parse import quote_plus, urlencode, urlsplit

from siftline.errors import SiftlineError, UsageError
from siftline.wording import printable, shorten

log = logging.getLogger(__name__)

# Seconds that a caller who has no token waits for one.
FETCH_SECONDS = 10.0
# Seconds that a renewal may hold up callers whose token is still good. Kafka's heartbeats are among them.
RENEWAL_WAIT_SECONDS = 0.5
# Seconds for which a failure stands before the issuer is asked again: how soon work resumes, against load.
RETRY_SECONDS = 1.0
# The share of a token's life after which it is renewed. The issuer may be down for the rest, unnoticed.
RENEW_AFTER = 0.5
# The life of a token whose issuer does not state one.
_ASSUMED_SECONDS = 300.0
# Bytes that are read of the endpoint's answer. A wrong URL may serve anything.
_LONGEST_ANSWER = 2**20
# All that a token or a URL may hold, since both go into a request as they are.
_VISIBLE_ASCII = re.compile(r"[!-~]+")


class TokenRefused(UsageError):
    """The issuer turned down our credentials, or is no issuer. Retrying will not help."""


class TokenUnavailable(SiftlineError):
    """The issuer does not answer just now."""


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    expires_at: float
    """As `time.time` counts."""


class Tokens:
    """Keeps a current token for any number of threads.

    `fetch` runs on a thread of its own, one at a time, so that an issuer that hangs holds up nobody for long.
    """

    def __init__(self, issuer: str, fetch: Callable[[], Token]) -> None:
        self._issuer, self._fetch = issuer, fetch
        self._lock = Lock()
        self._token = Token("", 0.0)
        self._failure: SiftlineError | None = None
        self._next_fetch_at = 0.0
        self._fetch_began = 0.0
        self._idle = Event()
        self._idle.set()

    def current(self) -> Token:
        """A token that has not expired. It raises only once the last one has, and no new one is to be had."""
        with self._lock:
            if self._idle.is_set() and time.time() >= self._next_fetch_at:
                self._idle.clear()
                self._fetch_began = time.monotonic()
                Thread(target=self._renew, name="tokens", daemon=True).start()
            patience = RENEWAL_WAIT_SECONDS if self._token.expires_at > time.time() else FETCH_SECONDS
            deadline = self._fetch_began + patience
        answered = self._idle.wait(deadline - time.monotonic())
        token, failure = self._token, self._failure
        if token.expires_at > time.time():
            return token
        if answered and failure:
            # A copy, since an exception that is raised again and again keeps every traceback.
            raise type(failure)(str(failure))
        raise TokenUnavailable(f"cannot get a token from {self._issuer}: no answer in {FETCH_SECONDS:.0f} s")

    def discard(self) -> None:
        """The token was turned down before its time: have `current` get a new one."""
        with self._lock:
            self._token, self._next_fetch_at = Token("", 0.0), 0.0

    def _renew(self) -> None:
        try:
            self._token, self._failure = self._fetch(), None
            now = time.time()
            self._next_fetch_at = now + RENEW_AFTER * (self._token.expires_at - now)
        except SiftlineError as error:
            if not self._failure and self._token.expires_at > time.time():
                log.warning("the token cannot be renewed, and is used until it expires: %s", error)
            self._failure, self._next_fetch_at = error, time.time() + RETRY_SECONDS
        finally:
            self._idle.set()


class ClientCredentials(Tokens):
    """Tokens from an OAuth 2.0 token endpoint (RFC 6749, section 4.4).

    A `client_secret` that is a function is called for each request, so that the secret can be rotated.
    """

    def __init__(
        self,
        token_url: str,
        client_id: str,
        client_secret: str | Callable[[], str],
        scope: str | None = None,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__(_shown_address(token_url), self._request_token)
        self._url, self._client_id, self._client_secret = token_url, client_id, client_secret
        self._form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._has_issued = False
        # Without the handler of redirects, which would take the secret to wherever the answer points.
        self._opener = request.OpenerDirector()
        self._opener.add_handler(request.ProxyHandler())
        self._opener.add_handler(request.HTTPHandler())
        self._opener.add_handler(request.HTTPSHandler(context=ssl_context))

    def _request_token(self) -> Token:
        secret = self._client_secret() if callable(self._client_secret) else self._client_secret
        login = base64.b64encode(f"{quote_plus(self._client_id)}:{quote_plus(secret)}".encode()).decode()
        asked_at = time.time()
        status, answer = self._post({"Authorization": f"Basic {login}", "Accept": "application/json"})
        value = answer.get("access_token")
        if status == 200 and isinstance(value, str) and _VISIBLE_ASCII.fullmatch(value):
            self._has_issued = True
            return Token(value, asked_at + _life_in_seconds(value, answer.get("expires_in")))
        said = ": ".join(str(answer[key]) for key in ("error", "error_description") if key in answer)
        for spelling in (login, secret, quote_plus(secret)):
            said = said.replace(spelling, "***")
        raise self._why_no_token(status, printable(shorten(said, 200)))

    def _post(self, headers: dict[str, str]) -> tuple[int, dict[str, Any]]:
        asking = request.Request(self._url, urlencode(self._form).encode(), headers)
        try:
            with self._opener.open(asking, timeout=FETCH_SECONDS) as response:
                return response.status, _json_object(response.read(_LONGEST_ANSWER))
        except (OSError, HTTPException, UnicodeError) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ssl.SSLCertVerificationError) and not self._has_issued:
                raise TokenRefused(
                    f"TLS with {self._issuer} failed: check the URL's host name, and name a private "
                    f"authority in oauth_cafile ({cause.verify_message})"
                ) from None
            # The text of an HTTPException is the other side's.
            why = cause if isinstance(cause, OSError) else type(error).__name__
            raise TokenUnavailable(f"cannot get a token from {self._issuer}: {why}") from None

    def _why_no_token(self, status: int, said: str) -> SiftlineError:
        cause = f"HTTP {status}, {said}" if said else f"HTTP {status}"
        busy = status in (408, 429) or status >= 500 or said.startswith("temporarily_unavailable")
        if not busy and (status == 401 or (status in (400, 403) and said)):
            return TokenRefused(
                f"{self._issuer} refused client {self._client_id!r}: "
                f"check oauth_client_id, the client secret and oauth_scope ({cause})"
            )
        # Where tokens have come from before, a strange answer is a proxy's, while the issuer is away.
        if busy or self._has_issued:
            return TokenUnavailable(f"cannot get a token from {self._issuer}: {cause}")
        return TokenRefused(
            f"{self._issuer} answered without an access token: check that oauth_token_url is the "
            f"token endpoint itself, and no redirect to it ({cause})"
        )


def _shown_address(url: str) -> str:
    """The URL without its query, which may hold a key."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if "@" in parts.netloc:
            raise UsageError("oauth_token_url holds a login: use oauth_client_id and the client secret")
        addressed = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if addressed and _VISIBLE_ASCII.fullmatch(url):
            return f"{parts.scheme}://{parts.netloc}{parts.path}"
    raise UsageError("oauth_token_url should be a URL such as https://login.example.com/oauth2/token")


def _json_object(content: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _life_in_seconds(token: str, expires_in: Any) -> float:
    """The shorter of what the answer says and, since brokers go by that, what a JWT itself says."""
    lives = []
    with suppress(TypeError, ValueError, OverflowError):
        lives.append(float(expires_in))
    with suppress(LookupError, TypeError, ValueError, OverflowError):
        claims = _json_object(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        lives.append(float(claims["exp"]) - time.time())
    return min((life for life in lives if 0 < life < math.inf), default=_ASSUMED_SECONDS)
