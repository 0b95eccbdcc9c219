//! RKE2's join tokens.

use crate::util::secret::Secret;
use crate::util::sha256_hex;

#[derive(Clone, Debug)]
pub struct Token {
    pub text: Secret,
    /// Present in the secure (`K10`) form, where it may be empty.
    pub ca_hash: Option<String>,
    pub credential: Credential,
}

#[derive(Clone, Debug)]
pub enum Credential {
    Password(Secret),
    /// A kubeadm-style token, which joins agents only.
    Bootstrap(Secret),
}

impl Credential {
    pub fn secret(&self) -> &str {
        let (Self::Password(secret) | Self::Bootstrap(secret)) = self;
        secret.expose()
    }
}

impl Token {
    /// Splits a token as RKE2 does, which trims it first.
    pub fn parse(secret: &Secret) -> Option<Self> {
        let text = secret.expose().trim();
        let (ca_hash, credential) = match text.strip_prefix("K10") {
            Some(secure) => secure.split_once("::").map(|(hash, credential)| (Some(hash), credential))?,
            None => (None, text),
        };
        if ca_hash
            .is_some_and(|hash| !matches!(hash.len(), 0 | 64) || !hash.bytes().all(|b| b.is_ascii_hexdigit()))
        {
            return None;
        }
        let credential = match ca_hash {
            _ if is_bootstrap(credential) => Credential::Bootstrap(Secret::new(credential)),
            Some(_) => Credential::Password(Secret::new(credential.split_once(':')?.1)),
            None => Credential::Password(Secret::new(credential)),
        };
        (!credential.secret().is_empty()).then(|| Self {
            text: Secret::new(text),
            ca_hash: ca_hash.map(str::to_owned),
            credential,
        })
    }

    /// Of the password alone, which the short and the secure form share.
    pub fn digest(&self) -> String {
        sha256_hex(self.credential.secret().as_bytes())
    }

    /// A secure token names the CA of a cluster that exists, so it can never create one.
    pub fn is_secure(&self) -> bool {
        self.ca_hash.is_some()
    }
}

fn is_bootstrap(text: &str) -> bool {
    let is_part = |part: &str, length| {
        part.len() == length && part.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'))
    };
    text.split_once('.').is_some_and(|(id, secret)| is_part(id, 6) && is_part(secret, 16))
}
