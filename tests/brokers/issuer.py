"""An OAuth token endpoint on loopback. It signs real JWTs, which a broker checks against `jwks`."""

import base64
import json
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

# The secret has characters that the grant must escape.
CLIENT_ID, CLIENT_SECRET = "labeller", "open+sesame: 100%/é"
ISSUER, AUDIENCE = "https://issuer.invalid", "kafka"


def new_key():
    return rsa.generate_private_key(65537, 2048)


def _encoded(content):
    raw = content if isinstance(content, bytes) else json.dumps(content).encode()
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def jwks(key):
    modulus = key.public_key().public_numbers().n.to_bytes(256)
    return json.dumps(
        {"keys": [{"kty": "RSA", "kid": "1", "alg": "RS256", "n": _encoded(modulus), "e": "AQAB"}]}
    )


def signed_token(key, life, audience=AUDIENCE):
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": audience, "sub": CLIENT_ID, "iat": now, "exp": now + life}
    signed = f"{_encoded({'alg': 'RS256', 'kid': '1'})}.{_encoded(claims | {'jti': uuid.uuid4().hex})}"
    return f"{signed}.{_encoded(key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


class Issuer:
    """Serves within a `with` block. A test changes its attributes as it goes."""

    def __init__(self, key, life=3600, tls=None):
        self.key, self.life, self.secret, self.audience = key, life, CLIENT_SECRET, AUDIENCE
        # A status, a body and perhaps headers, to give in place of a token.
        self.answer = None
        # Requests hang while this is clear.
        self.answering = threading.Event()
        self.answering.set()
        self.requests, self.issued = [], []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.issuer = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}/token"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    def respond(self, login, form):
        self.requests.append(form)
        self.answering.wait()
        if self.answer:
            return self.answer
        client, secret = map(unquote_plus, base64.b64decode(login.removeprefix("Basic ")).decode().split(":"))
        if (client, secret, form["grant_type"]) != (CLIENT_ID, self.secret, "client_credentials"):
            return 401, {"error": "invalid_client", "error_description": f"{secret} is not the secret"}
        token = signed_token(self.key, self.life, self.audience)
        self.issued.append(token)
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.life}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        status, body, *headers = self.server.issuer.respond(self.headers["Authorization"], form)
        with suppress(OSError):
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass
