//! The Kubernetes API. Objects are decoded only as far as we read them, which keeps the
//! binary small and a cluster of thousands of nodes quick to read.

mod api;
mod config;
mod container;
mod journal;
mod lease;
mod meta;
mod node;
mod placement;
mod pod;
mod quorum;
mod storage;
mod transport;
mod watch;

pub use api::{Api, is_conflict, is_denied, is_malformed};
pub use config::{config, with_identity};
pub use container::ContainerStatus;
pub use journal::{Journal, Record};
pub use lease::Lease;
pub use meta::{Labels, Meta, OwnerReference};
pub use node::{EtcdMembership, Node, REMOVE_MEMBER};
pub use placement::{LabelSelector, all_match};
pub use pod::{Budget, Deployment, Pod};
pub use quorum::Quorum;
pub use storage::{Attachment, Volume};
pub use watch::{Listing, Watch};
