//! Turns one spec into the files that RKE2 needs, starts RKE2 and keeps those files right.

pub mod check;
pub mod cli;
pub mod cluster;
pub mod decide;
pub mod doctor;
pub mod facts;
pub mod render;
pub mod retire;
pub mod spec;
pub mod state;
pub mod support;
pub mod yaml;
