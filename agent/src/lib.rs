//! Turns one spec into the files that RKE2 needs, starts RKE2 and keeps those files right.
//!
//! The layers, from the bottom up: `util`, `finding`, `rke2`, `spec`, `state`, `clients`, `node`, `commands`.
//! Each imports only those before it.

mod clients;
mod commands;
mod finding;
mod node;
mod rke2;
mod spec;
mod state;
mod util;

#[cfg(feature = "fuzz")]
pub use commands::fuzz::{FUZZ_TARGETS, FuzzTarget};
pub use commands::main;
