//! The command line.

use std::ffi::OsString;
use std::process::ExitCode;

pub fn main(_arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    crate::support::exit::Exit::BadInput.into()
}
