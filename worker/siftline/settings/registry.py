"""Settings of the Schema Registry."""

from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, SecretStr, model_validator


def _addresses(written: str) -> str:
    addresses = [address.strip().rstrip("/") for address in written.split(",")]
    for parts in map(urlsplit, addresses):
        if "@" in parts.netloc:
            raise ValueError(
                "a login in the URL would be logged: use schema_registry_username and its password"
            )
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.port == 0:
            raise ValueError("write the registry's address as http://host:port or https://host")
    return ",".join(addresses)


class RegistrySettings(BaseModel):
    """How to reach a Schema Registry."""

    schema_registry: Annotated[str, AfterValidator(_addresses)] | None = Field(
        default=None,
        description="URL of a Schema Registry, to read Avro, Protobuf and JSON Schema values. "
        "Several, comma-separated, are tried in turn.",
    )
    register_schemas: bool = Field(
        default=False,
        description="Register the schemas of labelled events, and of keys, for each topic written.",
    )
    schema_registry_username: str | None = Field(default=None, description="The registry's user, or API key.")
    schema_registry_password: SecretStr | None = Field(default=None, description="That user's password.")
    schema_registry_password_file: Path | None = Field(
        default=None, description="File that holds schema_registry_password."
    )
    schema_registry_token: SecretStr | None = Field(
        default=None, description="A bearer token for the registry."
    )
    schema_registry_token_file: Path | None = Field(
        default=None, description="File that holds schema_registry_token. It is read anew for each request."
    )
    schema_registry_oauth: bool = Field(
        default=False, description="Log in to the registry with the OAuth client that is set for Kafka."
    )
    schema_registry_headers: dict[str, str] = Field(
        default={}, repr=False, description="Further HTTP headers for the registry."
    )
    schema_registry_cafile: Path | None = Field(
        default=None,
        description="PEM file of the authorities to trust for the registry. Unset: the system's.",
    )
    schema_registry_certfile: Path | None = Field(
        default=None, description="PEM client certificate for the registry, for mutual TLS."
    )
    schema_registry_keyfile: Path | None = Field(default=None, description="PEM key of that certificate.")

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        password = self.schema_registry_password or self.schema_registry_password_file
        token = self.schema_registry_token or self.schema_registry_token_file
        if bool(password) != bool(self.schema_registry_username):
            raise ValueError("schema_registry_username and schema_registry_password go together: set both")
        if bool(password) + bool(token) + self.schema_registry_oauth > 1:
            raise ValueError("the registry takes a password, a token or schema_registry_oauth: keep one")
        if self.register_schemas and not self.schema_registry:
            raise ValueError("register_schemas needs schema_registry")
        return self
