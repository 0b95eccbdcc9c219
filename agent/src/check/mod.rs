//! The one list of checks, and what they find.

pub mod catalog;
mod finding;
pub mod spec;

pub use finding::{Check, Finding, Severity};
