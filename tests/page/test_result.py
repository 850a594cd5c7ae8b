"""The command that the page hands over for running the worker."""

from siftline.page.result import _flags
from siftline.settings import Settings


def test_the_command_has_the_pages_login_and_none_of_its_secrets():
    settings = Settings(
        oauth_token_url="https://issuer.invalid/token",
        oauth_client_secret="hidden",
        oauth_extensions={"logicalCluster": "lkc-1", "identityPoolId": "pool-1"},
        client_properties={"ssl.key.pem": "hidden"},
        schema_registry="https://registry.invalid",
        schema_registry_headers={"X-Key": "hidden"},
    )
    assert list(_flags(settings)) == [
        "--oauth-token-url=https://issuer.invalid/token",
        "--oauth-extensions=logicalCluster=lkc-1",
        "--oauth-extensions=identityPoolId=pool-1",
        "--schema-registry=https://registry.invalid",
    ]
