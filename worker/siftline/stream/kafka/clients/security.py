"""TLS and the login, as both adapters derive them from the settings."""

import ssl
from dataclasses import dataclass, field

from siftline.errors import SiftlineError, UsageError
from siftline.settings.connection import ConnectionSettings, Mechanism
from siftline.settings.secrets import oauth_client, read_secret
from siftline.stream.kafka.clients.interface import Denied, Interrupted
from siftline.tokens import Token, Tokens, TokenUnavailable

# The mechanisms that log in with a token, and what to check when the brokers refuse one.
_TOKEN_CURES: dict[Mechanism | None, str] = {
    "OAUTHBEARER": "check that this port takes OAUTHBEARER, that the brokers trust the token's issuer and "
    "audience, and oauth_scope and oauth_extensions",
    "AWS_MSK_IAM": "check that this is the cluster's IAM port, the region, and that the AWS identity is "
    "allowed kafka-cluster:Connect",
}
_PASSWORD_CURE = "check sasl_username, the password and sasl_mechanism"


class LoginRefused(Denied):
    """The brokers turned down the password or the token."""


@dataclass(frozen=True)
class Security:
    """The security settings, checked, with the secrets read from their files."""

    protocol: str
    mechanism: Mechanism | None
    tokens: Tokens | None
    sasl_password: str | None = field(repr=False)
    key_password: str | None = field(repr=False)

    @classmethod
    def of(cls, settings: ConnectionSettings) -> "Security":
        mechanism = settings.sasl_mechanism or _implied_mechanism(settings)
        by_token = mechanism in _TOKEN_CURES
        login = f"sasl_mechanism {mechanism}" if by_token else settings.sasl_username and "sasl_username"
        certificates = settings.ssl_cafile or settings.ssl_certfile or settings.ssl_keyfile
        protocol = settings.security_protocol or (
            "SASL_SSL" if login else "SSL" if certificates else "PLAINTEXT"
        )
        password = read_secret("sasl_password", settings.sasl_password, settings.sasl_password_file)
        key_password = read_secret(
            "ssl_key_password", settings.ssl_key_password, settings.ssl_key_password_file
        )
        if by_token and (settings.sasl_username or password):
            instead = "AWS's credentials" if mechanism == "AWS_MSK_IAM" else "oauth_client_id and its secret"
            raise UsageError(f"{login} takes no sasl_username or password: it uses {instead}")
        if bool(settings.sasl_username) != bool(password):
            raise UsageError(
                "SASL needs both sasl_username and a password (SIFTLINE_SASL_PASSWORD or sasl_password_file)"
            )
        if login and not protocol.startswith("SASL"):
            raise UsageError(f"{login} is set, but security_protocol {protocol} has no SASL")
        if certificates and not protocol.endswith("SSL"):
            raise UsageError(f"a certificate is set, but security_protocol {protocol} has no TLS")
        if certificates:
            _check_certificates(settings, key_password)
        return cls(protocol, mechanism, _tokens(settings, mechanism), password, key_password)

    @property
    def wire_mechanism(self) -> str:
        """The mechanism that the brokers are told."""
        return "OAUTHBEARER" if self.tokens else self.mechanism or "PLAIN"

    def token(self) -> Token:
        assert self.tokens
        try:
            return self.tokens.current()
        except TokenUnavailable as error:
            raise Interrupted(str(error)) from None

    def refused(self, brokers: str | None, cause: object) -> SiftlineError:
        # Amazon MSK limits the rate of new connections, and words that as a failed login.
        if "Too many connects" in str(cause):
            return Interrupted(f"{brokers} takes no more logins just now ({cause})")
        cure = _TOKEN_CURES.get(self.mechanism, _PASSWORD_CURE)
        return LoginRefused(f"authentication with {brokers} failed: {cure} ({cause})")


def _implied_mechanism(settings: ConnectionSettings) -> Mechanism | None:
    """Beside a SASL user, or a protocol without SASL, the OAuth client is for the Schema Registry alone."""
    if settings.sasl_username or settings.security_protocol in ("PLAINTEXT", "SSL"):
        return None
    return "OAUTHBEARER" if settings.oauth_token_url or settings.oauth_client_id else None


def _tokens(settings: ConnectionSettings, mechanism: Mechanism | None) -> Tokens | None:
    if mechanism != "AWS_MSK_IAM":
        return oauth_client(settings) if mechanism == "OAUTHBEARER" else None
    try:
        from siftline.stream.kafka.clients.aws import signed_tokens
    except ModuleNotFoundError:
        raise UsageError("AWS_MSK_IAM needs the extra 'msk'. Run: pip install 'siftline[msk]'") from None
    return signed_tokens(settings)


def _check_certificates(settings: ConnectionSettings, password: str | None) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if settings.ssl_keyfile and not settings.ssl_certfile:
        raise UsageError("ssl_keyfile is set without ssl_certfile")
    try:
        if settings.ssl_cafile:
            context.load_verify_locations(settings.ssl_cafile)
    except OSError as error:
        raise UsageError(f"cannot load ssl_cafile {settings.ssl_cafile}: {error.strerror}") from None
    try:
        if settings.ssl_certfile:
            # Without a password OpenSSL would prompt for one on the terminal.
            context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, password or "")
    except OSError as error:
        raise UsageError(
            f"cannot load ssl_certfile {settings.ssl_certfile} with its key ({error.strerror}): "
            "check that both are PEM files, ssl_keyfile, and the key's password"
        ) from None
