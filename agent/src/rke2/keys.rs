//! What we know of one key of RKE2's config.yaml.

use std::fmt;

use super::key_table::KEYS;

/// The key of this name. A name that is not in the table fails to compile.
macro_rules! key {
    ($name:literal) => {
        const { crate::rke2::keys::known($name) }
    };
}
pub(crate) use key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Text,
    Secret,
    /// Commas separate its items.
    List,
    /// A list whose items keep their commas.
    Arguments,
    Flag,
    Number,
}

/// What a change to the key means for a node that has started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It is refused.
    Fixed,
    /// It may make RKE2 delete objects, and is then held until it is confirmed.
    Destructive,
    /// It is tried against the real server first.
    Credential,
    /// It needs a restart, and a failed trial takes it back.
    Restart,
    /// It needs a restart, and is never rolled back.
    Forward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The spec sets it under `rke2:`.
    User,
    /// rke2-init sets it from another part of the spec, which this advice names.
    Init(&'static str),
    /// It must not be in a file: why, and what to do instead.
    Nobody(&'static str, &'static str),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Key {
    pub name: &'static str,
    pub kind: ValueKind,
    pub servers_only: bool,
    pub owner: Owner,
    pub class: Class,
    /// All servers must have the same value.
    pub shared: bool,
    /// RKE2's own value, where that is the same on every node and is not just `false`.
    pub default: Option<&'static str>,
    /// The first release of each minor version that has it; empty if all do.
    pub since: &'static str,
}

pub(super) const fn both(name: &'static str, kind: ValueKind) -> Key {
    let (owner, class) = (Owner::User, Class::Restart);
    Key { name, kind, servers_only: false, owner, class, shared: false, default: None, since: "" }
}

pub(super) const fn server(name: &'static str, kind: ValueKind) -> Key {
    Key { servers_only: true, ..both(name, kind) }
}

impl Key {
    pub(super) const fn class(self, class: Class) -> Self {
        Self { class, ..self }
    }

    pub(super) const fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    pub(super) const fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    pub(super) const fn since(self, since: &'static str) -> Self {
        Self { since, ..self }
    }

    pub(super) const fn ours(self, advice: &'static str) -> Self {
        Self { owner: Owner::Init(advice), ..self }
    }

    pub(super) const fn refused(self, (reason, advice): (&'static str, &'static str)) -> Self {
        Self { owner: Owner::Nobody(reason, advice), ..self }
    }

    /// Why a spec may not set this key under `rke2:`, and what to do instead.
    pub fn refusal(&self) -> Option<(&'static str, &'static str)> {
        match self.owner {
            Owner::User => None,
            Owner::Init(advice) => Some(("rke2-init sets this key", advice)),
            Owner::Nobody(reason, advice) => Some((reason, advice)),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}

impl std::hash::Hash for Key {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.name.hash(hasher);
    }
}

pub fn all() -> impl Iterator<Item = &'static Key> {
    KEYS.iter()
}

/// The keys that a spec may set under `rke2:`.
pub fn of_users() -> impl Iterator<Item = &'static Key> {
    all().filter(|key| key.owner == Owner::User)
}

/// For a name that comes from a file.
pub fn find(name: &str) -> Option<&'static Key> {
    all().find(|key| key.name == name)
}

/// Only for `key!`, where running off the table's end is the compiler's error.
pub const fn known(name: &str) -> &'static Key {
    let mut index = 0;
    while !KEYS[index].name.eq_ignore_ascii_case(name) {
        index += 1;
    }
    &KEYS[index]
}
