//! Text that must not be shown.

use secrecy::{ExposeSecret, SecretString};

pub const MASK: &str = "<secret>";

/// It has no `Display` and no `Serialize`, and its `Debug` shows nothing.
#[derive(Clone, Debug, Default)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}
