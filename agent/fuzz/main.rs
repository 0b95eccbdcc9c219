//! libFuzzer on the target that `FUZZ_TARGET` names. `tests/fuzz` builds and runs it.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, io, process};

use rke2_init::{FUZZ_TARGETS, FuzzTarget};

static TARGET: LazyLock<Option<&FuzzTarget>> = LazyLock::new(|| {
    FUZZ_TARGETS.iter().find(|target| env::var("FUZZ_TARGET").is_ok_and(|name| name == target.name))
});

/// Fills a folder for each target with its samples.
fn write_samples(folder: &Path) -> io::Result<()> {
    for target in &FUZZ_TARGETS {
        let folder = folder.join(target.name);
        fs::create_dir_all(&folder)?;
        for (index, sample) in (target.samples)().iter().enumerate() {
            fs::write(folder.join(format!("sample-{index}")), sample)?;
        }
    }
    Ok(())
}

fn start() {
    if let Some(folder) = env::var_os("FUZZ_WRITE_SAMPLES") {
        let written = write_samples(folder.as_ref()).inspect_err(|error| eprintln!("error: {error}"));
        process::exit(written.is_err().into());
    }
    if TARGET.is_none() {
        eprintln!("error: set FUZZ_TARGET to one of {}", FUZZ_TARGETS.map(|target| target.name).join(", "));
        process::exit(2);
    }
}

libfuzzer_sys::fuzz_target!(init: start(), |bytes: &[u8]| {
    TARGET.map(|target| (target.run)(bytes));
});
