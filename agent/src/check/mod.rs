//! The one list of checks, and what they find.

pub mod catalog;
mod finding;
pub mod host;
pub mod neighbours;
pub mod spec;

pub use finding::{Check, Finding, Severity};
