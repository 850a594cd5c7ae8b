"""Secrets, each given as a variable or as a file, and the OAuth client that one of them opens."""

import ssl
from functools import cache
from pathlib import Path

from pydantic import SecretStr

from siftline.errors import UsageError
from siftline.settings.connection import ConnectionSettings
from siftline.tokens import ClientCredentials


def read_secret(name: str, value: SecretStr | None, file: Path | None) -> str | None:
    """The secret of the settings `name` and `name_file`. The file is read at each call."""
    if value and file:
        raise UsageError(f"both {name} and {name}_file are set: keep one")
    if file is None:
        return value.get_secret_value() if value else None
    try:
        return file.read_text("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise UsageError(f"cannot read {name}_file {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{name}_file {file} is not UTF-8 text") from None


def oauth_client(settings: ConnectionSettings) -> ClientCredentials:
    """The OAuth client of these settings. All connections of a process share it, and so its token."""
    secret, file = settings.oauth_client_secret, settings.oauth_client_secret_file
    needed = {
        "oauth_token_url": settings.oauth_token_url,
        "oauth_client_id": settings.oauth_client_id,
        "a client secret (SIFTLINE_OAUTH_CLIENT_SECRET or oauth_client_secret_file)": secret or file,
    }
    if missing := [name for name, value in needed.items() if not value]:
        raise UsageError(f"a login by OAuth needs {' and '.join(missing)}")
    url, client_id = str(settings.oauth_token_url), str(settings.oauth_client_id)
    return _oauth_client(url, client_id, secret, file, settings.oauth_scope, settings.oauth_cafile)


@cache
def _oauth_client(
    url: str,
    client_id: str,
    secret: SecretStr | None,
    file: Path | None,
    scope: str | None,
    cafile: Path | None,
) -> ClientCredentials:
    def present_secret() -> str:
        if not (found := read_secret("oauth_client_secret", secret, file)):
            raise UsageError(f"oauth_client_secret_file {file} is empty")
        return found

    try:
        trust = ssl.create_default_context(cafile=cafile)
    except OSError as error:
        raise UsageError(f"cannot load oauth_cafile {cafile}: {error.strerror}") from None
    return ClientCredentials(url, client_id, present_secret, scope, trust)
