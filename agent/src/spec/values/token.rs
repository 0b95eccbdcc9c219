//! A join token in the spec.

use crate::finding::catalog::spec::VALUE;
use crate::rke2::{Credential, Token};
use crate::spec::decode::{Decode, Decoder};
use crate::util::secret::Secret;
use crate::util::yaml::YamlNode;

impl Decode for Token {
    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self> {
        // A token that cannot be read here is still given, so an agent's `token` must not be called missing.
        let Some(secret) = decoder.secret(node) else { return (!decoder.is_ignored()).then(Self::blank) };
        Self::parse(&secret).or_else(|| {
            let message = "is blank, or starts with `K10` without being a whole secure token";
            let fix = "copy all of `K10<64 hex digits>::server:<password>`, or choose a password that starts otherwise";
            decoder.reject(&VALUE, message, fix)
        })
    }

    fn blank() -> Self {
        Self { text: Secret::blank(), ca_hash: None, credential: Credential::Password(Secret::blank()) }
    }

    fn schema() -> serde_json::Value {
        Secret::schema()
    }
}
