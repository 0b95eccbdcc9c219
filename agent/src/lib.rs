//! Turns one spec into the files that RKE2 needs, starts RKE2 and keeps those files right.
//!
//! Data flows one way: `spec` and `facts`, `check` and `decide`, `render`, `plan`, `write`, `gate`, `start`,
//! `watch`. `pipeline` strings the stages together.

pub mod check;
pub mod cli;
pub mod cluster;
pub mod decide;
pub mod doctor;
pub mod facts;
pub mod gate;
pub mod pipeline;
pub mod plan;
pub mod render;
pub mod retire;
pub mod seal;
pub mod spec;
pub mod start;
pub mod state;
pub mod status;
pub mod support;
pub mod watch;
pub mod write;
pub mod yaml;
