//! Output that survives a closed pipe or terminal, where `println!` would panic.

use std::fmt::Display;
use std::io::{self, Write};

pub fn say(line: impl Display) {
    write(io::stdout(), line);
}

pub fn complain(line: impl Display) {
    write(io::stderr(), line);
}

fn write(mut stream: impl Write, line: impl Display) {
    if cfg!(test) {
        // The test runner captures only this macro's output.
        println!("{line}");
    } else {
        let _ = writeln!(stream, "{line}");
    }
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    say(serde_json::to_string_pretty(value)?);
    Ok(())
}
