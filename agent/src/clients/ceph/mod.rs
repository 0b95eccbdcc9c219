//! Ceph, and the Rook objects that run it.

mod command;
mod layout;
pub mod rook;
mod status;

pub use command::{CephCommand, Kubectl};
pub use layout::{Crush, Osd, OsdId, Pool, Usage};
pub use status::CephStatus;
