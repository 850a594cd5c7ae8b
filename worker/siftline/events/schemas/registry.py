"""The part of Confluent's Schema Registry API that siftline uses. Its answers are cached, within a bound."""

import ssl
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import UUID

import httpx2
from cachetools import TTLCache

from siftline.errors import UsageError
from siftline.events.codec import Unavailable
from siftline.events.schemas.framing import SchemaId
from siftline.events.schemas.schema import Schema, Unusable, UsedSchema
from siftline.settings import Settings
from siftline.settings.secrets import oauth_client, read_secret
from siftline.tokens import TokenUnavailable
from siftline.wording import printable, shorten

# Longer rides out a slower registry, and holds up the worker's loop for as long.
REQUEST_SECONDS = 5.0
# A subject's version changes only if it is deleted for good and registered anew.
CACHE_SECONDS, CACHE_CHARACTERS = 300.0, 2**24
# Eight times what Confluent Cloud allows one schema. This counts its references too.
MOST_SCHEMA_CHARACTERS, MOST_REFERENCES = 2**23, 200
# What a cached answer counts for beside its schema's text.
_ANSWER_CHARACTERS = 1000
# The registry's codes for a subject, a version and a schema that it does not have.
_NOT_FOUND = ("40401", "40402", "40403")

_AS_DESCRIPTOR = "?format=serialized"
_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"


class Misconfigured(Unavailable):
    """The registry turns us away, or is none. That stops a worker at its start; later it is waited out."""


class Refused(Exception):
    """The registry has looked at a schema, and will not take it."""


class Registered(NamedTuple):
    schema: Schema
    number: int | None
    guid: UUID | None

    def has_id(self, schema_id: SchemaId) -> bool:
        return schema_id in (self.number, self.guid)


class Registry:
    """Every method raises `Unavailable` unless the registry has given a definite answer."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._addresses = settings, str(settings.schema_registry).split(",")
        self._tokens = oauth_client(settings) if settings.schema_registry_oauth else None
        self._answers: TTLCache[str, dict[str, Any]] = TTLCache(
            CACHE_CHARACTERS,
            CACHE_SECONDS,
            getsizeof=lambda answer: len(answer["schema"]) + _ANSWER_CHARACTERS,
        )
        self._client = httpx2.Client(
            headers={"Accept": f"{_MEDIA_TYPE}, application/json", "Content-Type": _MEDIA_TYPE}
            | settings.schema_registry_headers,
            verify=_trust(settings),
            timeout=REQUEST_SECONDS,
        )

    def close(self) -> None:
        self._client.close()

    def by_id(self, schema_id: SchemaId) -> Schema | None:
        if isinstance(schema_id, UUID):
            found = self._entry(f"/schemas/guids/{schema_id}", any_404=True)
        else:
            found = self._entry(f"/schemas/ids/{schema_id}") if schema_id < 2**31 else None
        return self._schema(found) if found else None

    def version_numbers(self, subject: str) -> list[int]:
        """Oldest first. Never cached."""
        numbers = self._ask("GET", f"{_subject_path(subject)}/versions") or []
        if not isinstance(numbers, list):
            raise self._no_registry("no list of versions")
        return sorted(numbers)

    def versions(self, subject: str) -> Iterator[Registered]:
        """Newest first, without those that cannot be read."""
        for number in reversed(self.version_numbers(subject)):
            if found := self._entry(f"{_subject_path(subject)}/versions/{number}"):
                try:
                    yield _registered(self._schema(found), found)
                except Unusable:
                    continue

    def register(self, subject: str, schema: Schema) -> Registered:
        """Raises `Refused`."""
        answer = self._ask("POST", f"{_subject_path(subject)}/versions", schema.as_request())
        if answer is None:
            raise Refused("one of its references is missing")
        if not isinstance(answer, dict) or not isinstance(answer.get("id"), int):
            raise self._no_registry("no id")
        return _registered(schema, answer)

    def _schema(self, entry: dict[str, Any]) -> Schema:
        references: dict[str, UsedSchema] = {}
        met: set[str] = set()

        def gather(user: dict[str, Any]) -> None:
            for each in user.get("references") or ():
                name, subject, version = each["name"], each["subject"], each["version"]
                if name in met:
                    continue
                met.add(name)
                if len(met) > MOST_REFERENCES:
                    raise Unusable(f"the schema has more than {MOST_REFERENCES} references")
                # A reference outlives the soft deletion of what it points to.
                found = self._entry(f"{_subject_path(subject)}/versions/{int(version)}?deleted=true")
                if found is None:
                    raise Unusable(f"the schema uses version {version} of subject {subject!r}, which is gone")
                gather(found)
                references[name] = UsedSchema(name, subject, version, found["schema"])

        gather(entry)
        schema = Schema(entry.get("schemaType") or "AVRO", entry["schema"], tuple(references.values()))
        if schema.size > MOST_SCHEMA_CHARACTERS:
            raise Unusable(f"the schema and its references have over {MOST_SCHEMA_CHARACTERS} characters")
        return schema

    def _entry(self, path: str, *, any_404: bool = False) -> dict[str, Any] | None:
        """A cached answer that holds a schema. `any_404` is for a path that older registries lack."""
        if (entry := self._answers.get(path)) is not None:
            return entry
        answer = self._ask("GET", path, any_404=any_404)
        if answer is None:
            return None
        if not isinstance(answer, dict) or not isinstance(answer.get("schema"), str):
            raise self._no_registry("no schema")
        if answer.get("schemaType") == "PROTOBUF" and not path.endswith(_AS_DESCRIPTOR):
            # Confluent's text of a descriptor is not always valid .proto. Some others ignore this.
            own = f"/schemas/ids/{answer['id']}" if path.startswith("/subjects") and "id" in answer else path
            answer |= {"schema": (self._entry(own.partition("?")[0] + _AS_DESCRIPTOR) or answer)["schema"]}
        if len(answer["schema"]) <= MOST_SCHEMA_CHARACTERS:
            self._answers[path] = answer
        return answer

    def _ask(self, method: str, path: str, body: object = None, *, any_404: bool = False) -> Any:
        """The answer, or None if the registry has no such thing. Each address gets one try."""
        for _ in self._addresses[1:]:
            with suppress(Unavailable):
                return self._read(self._send(method, path, body), any_404)
            self._addresses.append(self._addresses.pop(0))
        return self._read(self._send(method, path, body), any_404)

    def _send(self, method: str, path: str, body: object) -> httpx2.Response:
        address, settings = self._addresses[0], self._settings
        password = _secret(settings, "schema_registry_password")
        try:
            token = (
                self._tokens.current().value if self._tokens else _secret(settings, "schema_registry_token")
            )
            return self._client.request(
                method,
                address + path,
                json=body,
                auth=(str(settings.schema_registry_username), password) if password else None,
                headers={"Authorization": f"Bearer {token}"} if token else None,
            )
        except TokenUnavailable as error:
            raise Unavailable(str(error)) from None
        except (httpx2.LocalProtocolError, UnicodeError):
            # Their messages quote the header.
            raise Misconfigured(
                "the registry's token, or one of its headers, is not one line of ASCII"
            ) from None
        except httpx2.HTTPError as error:
            if "CERTIFICATE" in str(error):
                raise Misconfigured(
                    f"TLS with the Schema Registry at {address} failed: check its host name, "
                    f"schema_registry_cafile, and schema_registry_certfile if it asks for one ({error})"
                ) from None
            raise Unavailable(f"cannot reach the Schema Registry at {address} ({error!r})") from None

    def _read(self, response: httpx2.Response, any_404: bool) -> Any:
        status, address = response.status_code, self._addresses[0]
        try:
            answer = response.json()
        except (ValueError, RecursionError):
            answer = None
        if response.is_success and answer is not None:
            return answer
        error = answer if isinstance(answer, dict) else {}
        code = str(error.get("error_code"))
        # A proxy or a wrong path answers 404 too, and must not turn every event into a dead letter.
        if status == 404 and (code in _NOT_FOUND or (any_404 and "error_code" in error)):
            return None
        if status in (409, 422) and response.request.method == "POST":
            raise Refused(printable(shorten(str(error.get("message")), 300)))
        if status in (401, 403):
            if self._tokens and status == 401:
                self._tokens.discard()
            raise Misconfigured(
                f"the Schema Registry at {address} refused {response.request.method} {response.url.path} "
                f"(HTTP {status}): check its login, and that user's rights"
            )
        if status >= 500 or status in (408, 429):
            raise Unavailable(f"the Schema Registry at {address} answers HTTP {status}")
        raise self._no_registry(f"HTTP {status}")

    def _no_registry(self, answer: str) -> Misconfigured:
        return Misconfigured(
            f"{self._addresses[0]} does not answer as a Schema Registry ({answer}): check schema_registry. "
            "Apicurio's address ends in /apis/ccompat/v7, or v6"
        )


def _subject_path(subject: str) -> str:
    return "/subjects/" + quote(subject, safe="")


def _registered(schema: Schema, entry: dict[str, Any]) -> Registered:
    return Registered(schema, entry.get("id"), UUID(entry["guid"]) if entry.get("guid") else None)


def _secret(settings: Settings, name: str) -> str | None:
    return read_secret(name, getattr(settings, name), getattr(settings, f"{name}_file"))


def _trust(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.schema_registry_cafile)
        if settings.schema_registry_certfile:
            # Without a password OpenSSL would prompt for one on the terminal.
            password = _secret(settings, "ssl_key_password") or ""
            context.load_cert_chain(
                settings.schema_registry_certfile, settings.schema_registry_keyfile, password
            )
    except OSError as error:
        raise UsageError(
            f"cannot load the registry's certificates ({error.strerror}): check that schema_registry_cafile, "
            "schema_registry_certfile and schema_registry_keyfile are PEM files, and ssl_key_password"
        ) from None
    return context
