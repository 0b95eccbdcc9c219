pub const STATE_FOLDER: &str = "/var/lib/rke2-init";
