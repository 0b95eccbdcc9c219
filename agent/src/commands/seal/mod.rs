//! `rke2-init seal`: makes a machine ready to become a template.

mod baked;
mod image;
mod leftovers;
mod search;

use std::path::PathBuf;

use anyhow::Context;
use baked::Baked;

use crate::finding::Finding;
use crate::finding::catalog::template::LEFTOVER;
use crate::node::execute;
use crate::node::host::Service;
use crate::rke2::Installed;
use crate::rke2::paths::DEFAULT_DATA_DIR;
use crate::state::{State, TemplateRecord};
use crate::util::exit::Exit;
use crate::util::lock::Lock;
use crate::util::print::{complain, say};
use crate::util::reader::Reader;
use crate::util::root::Root;
use crate::util::{command, distinct};

/// They would write again what is removed: ours at any time, and systemd's at power-off. Both stay enabled.
const WRITERS: [&str; 2] = ["rke2-init.service", "systemd-random-seed.service"];

#[derive(clap::Args, Debug)]
#[group(id = "seal")]
pub struct Args {
    /// Change nothing, and fail unless this machine is fit to be a template
    #[arg(long)]
    check: bool,
}

pub async fn run(args: Args, root: &Root) -> anyhow::Result<Exit> {
    let baked = Baked::read(root)?;
    let pinned = State::load(root).ok().flatten().map(|state| state.pins.data_dir);
    let configured =
        baked.data_dirs().chain(image::data_dirs(root)?).chain(pinned).filter(|folder| folder.is_absolute());
    let data_dirs = distinct(configured.chain([DEFAULT_DATA_DIR.into()]));
    if args.check {
        return check(root, &baked, &data_dirs).await;
    }
    let lock = crate::state::locks::writer(root).await?;
    let node_state = image::node_state(root, &data_dirs)?;
    if !node_state.is_empty() {
        node_state.iter().for_each(complain);
        complain("This machine is or was an RKE2 node, so it is not sealed. Nothing was changed.");
        return Ok(Exit::Refused);
    }
    seal(root, &lock, &data_dirs).await
}

async fn seal(root: &Root, lock: &Lock, data_dirs: &[PathBuf]) -> anyhow::Result<Exit> {
    let writers = Reader::strict(root, |host| WRITERS.map(|unit| Service::read(host, unit)))?;
    for Service { unit, .. } in writers.iter().filter(|writer| root.is_live() && writer.running) {
        command::run("systemctl", ["stop", unit]).await?;
        say(format_args!("Stopped {unit}"));
    }
    let leftovers = leftovers::find(root, data_dirs)?;
    let rke2 = Installed::find(root, None).await;
    let record = Reader::strict(root, |host| TemplateRecord::read(root).sealed(host, rke2))?;
    execute::save_template(root, lock, &record)?;
    for leftover in leftovers {
        leftover.remove(root).with_context(|| format!("cannot remove the {leftover}"))?;
        say(format_args!("Removed the {leftover}"));
    }
    // Image builders often cut the power.
    if root.is_live() {
        nix::unistd::sync();
    }
    say("Sealed. Run `rke2-init seal --check`, then power off; seal again after any further boot.");
    Ok(Exit::Done)
}

async fn check(root: &Root, baked: &Baked<'_>, data_dirs: &[PathBuf]) -> anyhow::Result<Exit> {
    let mut found = image::node_state(root, data_dirs)?;
    let leftovers = leftovers::find(root, data_dirs)?.into_iter();
    found.extend(
        leftovers.map(|it| LEFTOVER.found(format!("clones would share the {it}"), "run `rke2-init seal`")),
    );
    found.extend(baked.check()?);
    found.extend(image::check(root, data_dirs, baked.settings()).await?);

    let waivers = baked.merged().waivers;
    found.retain(|finding| !waivers.iter().any(|waiver| waiver.covers(&finding.id)));
    found.iter().for_each(complain);
    if found.iter().any(Finding::is_failure) {
        return Ok(Exit::Failed);
    }
    say("This machine is fit to be a template.");
    Ok(Exit::Done)
}
