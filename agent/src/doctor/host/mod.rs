pub mod disks;
pub mod ports;
pub mod resources;
