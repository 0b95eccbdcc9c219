//! A check, and one problem that it found.

pub mod catalog;
mod outcome;

use std::fmt;

pub use outcome::{Outcome, Status};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Warn,
    Fail,
}

/// What was seen if the check passed, or else its finding.
pub type PassOrFinding = Result<String, Finding>;

/// An entry of the catalog.
#[derive(Debug, PartialEq, Eq)]
pub struct Check {
    /// Stable: operators write it in `ignore-checks`.
    pub id: &'static str,
    pub severity: Severity,
    /// False where going on would make no sense, or would break a promise.
    pub ignorable: bool,
    /// What holds when the check passes.
    pub title: &'static str,
}

impl Check {
    /// `message` names the cause and `fix` what to do. Neither may hold a secret.
    pub fn found(&self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding {
            id: self.id.to_owned(),
            severity: self.severity,
            file: None,
            line: None,
            key: None,
            message: message.into(),
            fix: fix.into(),
        }
    }

    /// A finding only if there is something to list. A long list gets a line for each item.
    pub fn listing(
        &self,
        problem: &str,
        items: impl IntoIterator<Item = impl ToString>,
        fix: impl Into<String>,
    ) -> Option<Finding> {
        let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
        match items.len() {
            0 => None,
            1..=3 => Some(self.found(format!("{problem}: {}", items.join(", ")), fix)),
            _ => Some(self.found(format!("{problem}:\n    {}", items.join("\n    ")), fix)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The spec key at fault, such as `vsphere.vcenters[1].password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub message: String,
    pub fix: String,
}

impl Finding {
    pub fn at(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub fn in_file(self, file: impl fmt::Display) -> Self {
        Self { file: Some(file.to_string()), ..self }
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warn, ..self }
    }

    pub fn is(&self, check: &Check) -> bool {
        self.id == check.id
    }

    pub fn is_failure(&self) -> bool {
        self.severity == Severity::Fail
    }

    /// Where, what and why, without the fix.
    pub fn cause(&self) -> String {
        let place = match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}: "),
            (Some(file), None) => format!("{file}: "),
            (None, _) => String::new(),
        };
        let key = self.key.as_ref().map(|key| format!("{key}: ")).unwrap_or_default();
        format!("{place}{key}{}", self.message)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.is_failure() { "error" } else { "warning" };
        write!(out, "{label}[{}]: {}\n  fix: {}", self.id, self.cause(), self.fix)
    }
}
