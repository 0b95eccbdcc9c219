//! How a vCenter's certificate is recognised.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;

use crate::finding::catalog::spec::VALUE;
use crate::spec::decode::{Decode, Decoder, Word};
use crate::util::secret::Secret;
use crate::util::tls;
use crate::util::yaml::YamlNode;

/// The SHA-1 or SHA-256 of a certificate. It prints in the one spelling that the CPI and the CSI accept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thumbprint(pub Vec<u8>);

impl Word for Thumbprint {
    const EXPECTED: &str = "the certificate's SHA-256 (64 hex digits) or SHA-1 (40), with or without colons";

    fn parse(text: &str) -> Option<Self> {
        // OpenSSL prints `sha256 Fingerprint=AB:CD`, and other tools `SHA256:abcd`.
        let text = text.rsplit('=').next()?.to_lowercase();
        let digits =
            ["sha256", "sha-256", "sha1", "sha-1", "0x"].iter().find_map(|name| text.strip_prefix(name));
        // Windows puts a left-to-right mark before a copied thumbprint.
        let is_separator = |c: char| c.is_whitespace() || ":-\u{200e}".contains(c);
        let bytes = hex::decode(digits.unwrap_or(&text).replace(is_separator, "")).ok()?;
        matches!(bytes.len(), 20 | 32).then_some(Self(bytes))
    }

    fn stand_in() -> Self {
        Self(Vec::new())
    }
}

impl fmt::Display for Thumbprint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":"))
    }
}

#[derive(Clone, Debug)]
pub struct CaBundle(pub Vec<CertificateDer<'static>>);

impl CaBundle {
    /// The certificates alone, so that nothing else in the user's file reaches a ConfigMap.
    pub fn pem(&self) -> String {
        let block = |certificate: &CertificateDer| {
            let lines: String =
                certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
            format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
        };
        self.0.iter().map(block).collect()
    }
}

impl Decode for CaBundle {
    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        let (text, _) = decoder.text_or_file(node, "PEM text")?;
        if text.contains("PRIVATE KEY") {
            return decoder.reject(&VALUE, "holds a private key", "give the CA's certificate alone");
        }
        match tls::certificates(text.as_bytes()) {
            Some(certificates) => Some(Self(certificates)),
            None => {
                decoder.expected("one or more whole PEM certificates, or `{file: PATH}` for a file of them")
            }
        }
    }

    fn blank() -> Self {
        Self(Vec::new())
    }

    fn schema() -> serde_json::Value {
        Secret::schema()
    }
}
