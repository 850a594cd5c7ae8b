"""Settings of the connection to Kafka."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, SecretStr, field_validator


class ConnectionSettings(BaseModel):
    """How to reach Kafka."""

    brokers: str | None = Field(default=None, description="Bootstrap brokers: host:port, comma-separated.")
    client: Literal["kafka-python", "librdkafka"] = Field(
        default="kafka-python", description="The Kafka client library."
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = Field(
        default=None,
        description="Unset: SASL_SSL with a SASL user, SSL with a certificate file, else PLAINTEXT.",
    )
    ssl_cafile: Path | None = Field(
        default=None, description="PEM file of the authorities to trust. Unset: the system's."
    )
    ssl_certfile: Path | None = Field(default=None, description="PEM client certificate, for mutual TLS.")
    ssl_keyfile: Path | None = Field(default=None, description="PEM key of the client certificate.")
    ssl_key_password: SecretStr | None = Field(default=None, description="Password of that key.")
    ssl_key_password_file: Path | None = Field(default=None, description="File that holds ssl_key_password.")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        default="PLAIN", description="How the SASL user logs in."
    )
    sasl_username: str | None = Field(default=None, description="The SASL user.")
    sasl_password: SecretStr | None = Field(default=None, description="The SASL user's password.")
    sasl_password_file: Path | None = Field(default=None, description="File that holds sasl_password.")
    client_properties: dict[str, str | int | float | bool] = Field(
        default={},
        repr=False,
        description="Further properties of the chosen client. Those that delivery rests on are refused.",
    )

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _any_letter_case(cls, value: object) -> object:
        return value.upper() if isinstance(value, str) else value
