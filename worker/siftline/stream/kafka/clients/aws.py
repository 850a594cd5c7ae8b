"""Amazon MSK's IAM login: a request, signed with the AWS credentials, that goes as an OAUTHBEARER token."""

import os
import re
from functools import cache

from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token_from_credentials_provider
from botocore.credentials import CredentialProvider, ReadOnlyCredentials, RefreshableCredentials
from botocore.exceptions import BotoCoreError, PartialCredentialsError, ProfileNotFound
from botocore.session import Session

from siftline.errors import UsageError
from siftline.settings.connection import ConnectionSettings
from siftline.tokens import Token, TokenRefused, Tokens, TokenUnavailable

_REGION_IN_NAME = re.compile(r"\.kafka(?:-[a-z]+)?\.([a-z0-9-]+)\.amazonaws\.com\b")


def signed_tokens(settings: ConnectionSettings) -> Tokens:
    return _tokens_for(cluster_region(settings))


def cluster_region(settings: ConnectionSettings) -> str:
    """The brokers' names come before AWS's settings, which say where the worker runs."""
    named = _REGION_IN_NAME.search(str(settings.brokers).lower())
    try:
        region = (
            settings.aws_region
            or (named and named[1])
            # Of AWS's libraries, only the one for Python passes over this variable.
            or os.environ.get("AWS_REGION")
            or Session().get_config_variable("region")
        )
    except BotoCoreError as error:
        raise UsageError(f"cannot read AWS's settings: {error}") from None
    if not region:
        raise UsageError(
            "AWS_MSK_IAM needs the cluster's region, and the brokers' names have none: set aws_region"
        )
    return str(region)


@cache
def _tokens_for(region: str) -> Tokens:
    chain = _CredentialChain()

    def sign() -> Token:
        value, expires_at_ms = generate_auth_token_from_credentials_provider(region, chain)
        return Token(value, expires_at_ms / 1000)

    return Tokens("AWS", sign)


class _CredentialChain(CredentialProvider):  # type: ignore[misc]
    """AWS's usual sources: variables, a profile, a web identity, the container's role, the instance's."""

    _found = None

    def load(self) -> ReadOnlyCredentials:
        try:
            # Fixed keys are read again, as their file may have changed. A role is kept: assumed anew, it has
            # another session name, and brokers refuse a change of name on an open connection.
            if not isinstance(self._found, RefreshableCredentials):
                self._found = Session().get_credentials()
            credentials = self._found and self._found.get_frozen_credentials()
        except (PartialCredentialsError, ProfileNotFound) as error:
            raise TokenRefused(f"cannot get AWS credentials: {error}") from None
        except Exception as error:  # Each source fails in a way of its own.
            raise TokenUnavailable(f"cannot get AWS credentials: {error}") from None
        if not (credentials and credentials.access_key and credentials.secret_key):
            raise TokenRefused(
                "AWS_MSK_IAM finds no AWS credentials: give the pod, task or instance a role, "
                "or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        return credentials
