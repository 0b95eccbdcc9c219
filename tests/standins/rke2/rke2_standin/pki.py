"""Certificates, with P-256 keys like RKE2's."""

# The library is the node's, from Debian, and not in the type checker's environment.
# mypy: disable-error-code="import-not-found"

import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Pair = Sequence[str]
"""A certificate and its key, in PEM."""


def alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def issue(common_name: str, now: float, ca: Pair | None = None, names: Sequence[str] = ()) -> Pair:
    """Makes a CA without `ca`, a serving certificate with `names`, and otherwise a client's."""
    key = ec.generate_private_key(ec.SECP256R1())
    fields = [x509.NameAttribute(NameOID.COMMON_NAME, common_name[:64])]
    if common_name.startswith("system:node:"):
        fields.append(x509.NameAttribute(NameOID.ORGANIZATION_NAME, "system:nodes"))
    subject = x509.Name(fields)
    start = datetime.fromtimestamp(now, UTC)
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_after(start + timedelta(days=365))
        .add_extension(x509.BasicConstraints(ca=ca is None, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    if ca is None:
        certificate = builder.issuer_name(subject).not_valid_before(start).sign(key, hashes.SHA256())
    else:
        issuer = x509.load_pem_x509_certificate(ca[0].encode())
        signer = serialization.load_pem_private_key(ca[1].encode(), None)
        assert isinstance(signer, ec.EllipticCurvePrivateKey)
        usage = ExtendedKeyUsageOID.SERVER_AUTH if names else ExtendedKeyUsageOID.CLIENT_AUTH
        builder = builder.add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
        if names:
            builder = builder.add_extension(x509.SubjectAlternativeName(map(alternative_name, names)), critical=False)
        # As in RKE2, a leaf is valid from the moment that its CA is.
        builder = builder.issuer_name(issuer.subject).not_valid_before(issuer.not_valid_before)
        certificate = builder.sign(signer, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    return certificate.public_bytes(pem).decode(), private.decode()
