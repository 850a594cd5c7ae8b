"""A broker that has, beside its plain listener, one for each kind of security, and enforces ACLs."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.brokers.apache import QUICK_JVM, ApacheKafka, free_port
from tests.brokers.issuer import AUDIENCE, ISSUER, jwks, new_key

USER, PASSWORD, KEY_PASSWORD = "worker", "correct-horse-battery", "staple-of-the-key"
LISTENERS = {"TLS": "SSL", "MTLS": "SSL", "SASLTLS": "SASL_SSL", "SASL": "SASL_PLAINTEXT", "MISNAMED": "SSL"}
# These take JWTs. The second is advertised at a port where a test puts its own `Gateway`.
TOKEN_LISTENERS = {"OAUTH": "SASL_SSL", "GATEWAY": "SASL_PLAINTEXT"}
_MODULES = "org.apache.kafka.common.security"


class _SecuredKafka(ApacheKafka):
    def _properties(self, node, listeners):
        node.advertised["GATEWAY"] = free_port()
        return super()._properties(node, listeners)


def secured_kafka(folder, **options):
    """Leaves ca.pem, other-ca.pem, client.pem and client.key (under KEY_PASSWORD) in `folder`.

    The cluster trusts tokens that are signed with its `token_key`.
    """
    authority = _issue(folder, "ca")
    _issue(folder, "other-ca")
    _issue(folder, "broker", authority, x509.IPAddress(ipaddress.ip_address("127.0.0.1")))
    _issue(folder, "misnamed", authority, x509.DNSName("elsewhere.invalid"))
    _issue(folder, "client", authority, password=KEY_PASSWORD)
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.both",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mtls.ssl.client.auth": "required",
        "listener.name.misnamed.ssl.keystore.location": folder / "misnamed.both",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }
    scram = f"{_MODULES}.scram.ScramLoginModule required;"
    plain = f'{_MODULES}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
    for listener in ("sasl", "sasltls"):
        for mechanism, module in {"plain": plain, "scram-sha-256": scram, "scram-sha-512": scram}.items():
            properties[f"listener.name.{listener}.{mechanism}.sasl.jaas.config"] = module
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
    token_key, key_set = new_key(), folder / "jwks.json"
    key_set.write_text(jwks(token_key))
    cluster = _SecuredKafka(
        properties=properties | _token_properties(key_set.as_uri()),
        listeners=LISTENERS | TOKEN_LISTENERS,
        format_with=users,
        jvm=[*QUICK_JVM, f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={key_set.as_uri()}"],
        **options,
    )
    cluster.token_key = token_key
    return cluster


def _token_properties(jwks_url):
    """Kafka's own validator of JWTs. A connection is closed once its token has expired."""
    of_mechanism = {
        "sasl.jaas.config": f"{_MODULES}.oauthbearer.OAuthBearerLoginModule required;",
        "sasl.server.callback.handler.class": f"{_MODULES}.oauthbearer.OAuthBearerValidatorCallbackHandler",
        "connections.max.reauth.ms": 3_600_000,
    }
    properties = {
        "sasl.oauthbearer.jwks.endpoint.url": jwks_url,
        "sasl.oauthbearer.expected.issuer": ISSUER,
        "sasl.oauthbearer.expected.audience": AUDIENCE,
        "sasl.oauthbearer.clock.skew.seconds": 0,
    }
    for listener in map(str.lower, TOKEN_LISTENERS):
        prefix = f"listener.name.{listener}"
        properties[f"{prefix}.sasl.enabled.mechanisms"] = "OAUTHBEARER"
        properties |= {f"{prefix}.oauthbearer.{name}": value for name, value in of_mechanism.items()}
    return properties


def _issue(folder, name, authority=None, host=None, password=None):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer, signer = authority or (subject, key)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    ).add_extension(x509.BasicConstraints(ca=authority is None, path_length=None), critical=True)
    if host:
        builder = builder.add_extension(x509.SubjectAlternativeName([host]), critical=False)
    certificate = builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    lock = (
        serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    )
    private = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
    (folder / f"{name}.pem").write_bytes(certificate)
    (folder / f"{name}.key").write_bytes(private)
    (folder / f"{name}.both").write_bytes(private + certificate)
    return subject, key
