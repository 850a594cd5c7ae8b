"""Settings of the connection to Kafka."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, SecretStr, field_validator

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]


class ConnectionSettings(BaseModel):
    """How to reach Kafka."""

    brokers: str | None = Field(default=None, description="Bootstrap brokers: host:port, comma-separated.")
    client: Literal["kafka-python", "librdkafka"] = Field(
        default="kafka-python", description="The Kafka client library."
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = Field(
        default=None,
        description="Unset: SASL_SSL with a login, SSL with a certificate file, else PLAINTEXT.",
    )
    ssl_cafile: Path | None = Field(
        default=None, description="PEM file of the authorities to trust. Unset: the system's."
    )
    ssl_certfile: Path | None = Field(default=None, description="PEM client certificate, for mutual TLS.")
    ssl_keyfile: Path | None = Field(default=None, description="PEM key of the client certificate.")
    ssl_key_password: SecretStr | None = Field(default=None, description="Password of that key.")
    ssl_key_password_file: Path | None = Field(default=None, description="File that holds ssl_key_password.")
    sasl_mechanism: Mechanism | None = Field(
        default=None,
        description="How to log in. Unset: PLAIN with a SASL user, OAUTHBEARER with a token URL.",
    )
    sasl_username: str | None = Field(default=None, description="The SASL user.")
    sasl_password: SecretStr | None = Field(default=None, description="The SASL user's password.")
    sasl_password_file: Path | None = Field(default=None, description="File that holds sasl_password.")
    oauth_token_url: str | None = Field(
        default=None, description="OAUTHBEARER: the token endpoint, asked with client credentials."
    )
    oauth_client_id: str | None = Field(default=None, description="The OAuth client's id.")
    oauth_client_secret: SecretStr | None = Field(default=None, description="The OAuth client's secret.")
    oauth_client_secret_file: Path | None = Field(
        default=None, description="File that holds oauth_client_secret. It is read for each new token."
    )
    oauth_scope: str | None = Field(default=None, description="The scopes to ask for, parted by spaces.")
    oauth_extensions: dict[str, str] = Field(
        default={},
        description="SASL extensions, such as Confluent Cloud's logicalCluster and identityPoolId.",
    )
    oauth_cafile: Path | None = Field(
        default=None, description="PEM file of the token endpoint's authorities. Unset: the system's."
    )
    aws_region: str | None = Field(
        default=None,
        description="AWS_MSK_IAM: the cluster's region. Unset: from the brokers' names, else AWS's settings.",
    )
    client_properties: dict[str, str | int | float | bool] = Field(
        default={},
        repr=False,
        description="Further properties of the chosen client. Those that delivery rests on are refused.",
    )

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _any_letter_case(cls, value: object) -> object:
        return value.upper() if isinstance(value, str) else value

    @field_validator("oauth_extensions")
    @classmethod
    def _as_brokers_take_them(cls, extensions: dict[str, str]) -> dict[str, str]:
        for name, value in extensions.items():
            if name.startswith("extension_"):
                raise ValueError(f"write {name!r} without 'extension_', which only Java's JAAS line needs")
            if name == "auth" or not re.fullmatch("[A-Za-z]+", name) or not re.fullmatch("[ -~]+", value):
                raise ValueError(f"{name!r}: an extension has a name of letters, and a value in plain ASCII")
            if re.search(",.*=", value):
                raise ValueError(f"{name!r} holds several extensions: give each as an entry of its own")
        return extensions
