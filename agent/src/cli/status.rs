//! `rke2-init status`.

use std::path::PathBuf;

use crate::decide::{Phase, Request};
use crate::pipeline::look;
use crate::status::Report;
use crate::support::exit::Exit;
use crate::support::print;
use crate::support::root::Root;

#[derive(clap::Args)]
#[group(id = "status")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, root: &Root, configs: &[PathBuf]) -> anyhow::Result<Exit> {
    let report = Report::gather(root, &look(root, configs, Request::default()).await).await;
    if args.json {
        print::json(&report)?;
    } else {
        print::say(&report);
    }
    let best = if root.is_live() { Phase::Ready } else { Phase::Configured };
    Ok(if report.phase == best || report.phase == Phase::StoodDown { Exit::Done } else { Exit::Failed })
}
