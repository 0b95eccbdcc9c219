//! Plumbing that every stage shares.

pub mod backoff;
pub mod exit;
pub mod kube;
pub mod root;
