//! The command line.

mod apply;
mod changed;
mod cluster;
mod daemon;
mod doctor;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod import;
mod kubeconfig;
mod output;
mod pause;
mod plan;
mod restore;
mod retire;
mod runner;
mod seal;
mod status;
mod validate;
mod waiting;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::daemon::Daemon;
use crate::spec;
use crate::util::exit::{Exit, UsageError};
use crate::util::root::Root;
use crate::util::{log, print, signals};

/// Configures RKE2 from one spec, starts it as early as is safe, and keeps its files right
#[derive(Parser)]
#[command(name = "rke2-init", version)]
#[command(
    after_help = "Exit codes: 0 done or healthy; 1 failed, unhealthy or timed out; 2 bad usage or bad spec; 3 refused for safety."
)]
pub struct Cli {
    /// Read the spec from here instead of /etc/rke2-init; repeatable, and `-` is standard input
    #[arg(long = "config", value_name = "PATH", global = true)]
    configs: Vec<PathBuf>,
    /// Treat this folder as `/`, and leave the running system alone
    #[arg(long, value_name = "DIR", global = true, value_parser = existing_folder)]
    root: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run as the daemon
    #[command(after_help = "Example:\n  rke2-init run")]
    Run,
    /// Check a spec, on any machine
    #[command(
        after_help = "Examples:\n  rke2-init validate --config cluster.yaml\n  rke2-init validate --user-data user-data.yaml"
    )]
    Validate(validate::Args),
    /// Show what `apply` would change, with secrets masked
    #[command(after_help = "Examples:\n  rke2-init plan\n  rke2-init plan --config new.yaml --exit-code")]
    Plan(plan::Args),
    /// Write the files and start RKE2
    #[command(
        after_help = "Examples:\n  rke2-init apply --wait\n  rke2-init apply --restart=if-needed --json"
    )]
    Apply(apply::Args),
    /// Write the spec of a node that was set up without rke2-init
    #[command(after_help = "Example:\n  rke2-init import && rke2-init plan --adopt")]
    Import(import::Args),
    /// Stop all repair and starting, across reboots, for work by hand
    #[command(after_help = "Example:\n  rke2-init pause && systemctl stop rke2-server")]
    Pause,
    /// Undo `pause`
    #[command(after_help = "Example:\n  rke2-init resume")]
    Resume,
    /// Show the node's phase and identity, and what it waits for
    #[command(after_help = "Examples:\n  rke2-init status\n  rke2-init status --prometheus")]
    Status(status::Args),
    /// Print or save an administrator's kubeconfig that points at the cluster's endpoint
    #[command(after_help = "Example:\n  rke2-init kubeconfig --name prod --output prod.yaml")]
    Kubeconfig(kubeconfig::Args),
    /// Make this machine ready to become a template
    #[command(after_help = "Example:\n  rke2-init seal --check")]
    Seal(seal::Args),
    /// Check the host, the join address, vCenter and the cluster, and say what to fix
    #[command(
        after_help = "Examples:\n  rke2-init doctor --node worker-3\n  rke2-init doctor --bundle support.tar.gz"
    )]
    Doctor(doctor::Args),
    /// Take nodes out of a cluster safely
    Retire(retire::Args),
    /// Bring a cluster back from a snapshot, or after a lost quorum
    Restore(restore::Args),
    /// Work on the whole cluster
    Cluster(cluster::Args),
    /// Print the spec's JSON Schema
    #[command(after_help = "Example:\n  rke2-init schema > rke2-init.schema.json")]
    Schema,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  rke2-init completions bash > /etc/bash_completion.d/rke2-init")]
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Man {
        #[arg(value_parser = existing_folder)]
        folder: PathBuf,
    },
}

pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let cli = Cli::parse_from(arguments);
    log::init(matches!(cli.command, Command::Run));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(dispatch(cli));
        // A name lookup that hangs must not delay the exit.
        runtime.shutdown_background();
        outcome
    });
    outcome
        .inspect_err(|error| print::complain(format_args!("error: {error:#}")))
        .unwrap_or_else(|error| if error.is::<UsageError>() { Exit::BadInput } else { Exit::Failed })
        .into()
}

async fn dispatch(Cli { configs, root, command }: Cli) -> anyhow::Result<Exit> {
    let root = Root::new(root);
    match command {
        Command::Run | Command::Apply(_) if root.is_live() && !configs.is_empty() => Ok(usage(
            "--config needs --root here, so that the daemon and `apply` read the same spec; put the file in /etc/rke2-init",
        )),
        Command::Run if configs.iter().any(|path| path.as_os_str() == "-") => {
            Ok(usage("the daemon cannot watch standard input"))
        }
        // Ending in order puts back a manifest's lifted skip.
        Command::Run => match signals::unless_interrupted(Daemon::run(root, configs)).await {
            Ok(Err(error)) => Err(error),
            Err(_) => Ok(Exit::Done),
        },
        Command::Validate(args) => validate::run(args, &root, &configs).await,
        Command::Plan(args) => plan::run(args, &root, &configs).await,
        Command::Apply(args) => apply::run(args, root, configs).await,
        Command::Import(_) if !configs.is_empty() => {
            Ok(usage("`import` writes a spec; name its file with --output"))
        }
        Command::Import(args) => import::run(args, &root).await,
        Command::Pause => pause::set(&root, true).await,
        Command::Resume => pause::set(&root, false).await,
        Command::Status(args) => status::run(args, &root, &configs).await,
        Command::Kubeconfig(args) => kubeconfig::run(args, &root, &configs).await,
        Command::Seal(_) if !configs.is_empty() => {
            Ok(usage("`seal` reads the spec that is baked in /etc/rke2-init, and takes no --config"))
        }
        Command::Seal(args) => seal::run(args, &root).await,
        Command::Man { folder } => Ok(clap_mangen::generate_to(Cli::command(), folder).map(|()| Exit::Done)?),
        Command::Doctor(args) => doctor::run(args, &root, &configs).await,
        Command::Retire(args) => retire::run(args, &root).await,
        Command::Restore(args) => restore::run(args, &root, &configs).await,
        Command::Cluster(args) => cluster::run(args, &root).await,
        Command::Schema => print::json(&spec::schema()).map(|()| Exit::Done),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rke2-init", &mut script);
            print::say(String::from_utf8(script)?.trim_end());
            Ok(Exit::Done)
        }
    }
}

fn usage(message: &str) -> Exit {
    print::complain(format_args!("error: {message}"));
    Exit::BadInput
}

/// Links are resolved, so that another name for `/` is known for the running system.
fn existing_folder(text: &str) -> std::io::Result<PathBuf> {
    let folder = std::fs::canonicalize(text)?;
    if folder.is_dir() { Ok(folder) } else { Err(std::io::ErrorKind::NotADirectory.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `path` is the words that lead to `command`.
    fn check_examples(command: &clap::Command, path: &[&str]) {
        for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
            let path = [path, &[inner.get_name()]].concat();
            let help = inner.get_after_help().map(ToString::to_string).unwrap_or_default();
            let words: Vec<_> =
                help.lines().filter(|line| line.starts_with("  ")).filter_map(shlex::split).collect();
            let calls: Vec<_> = words
                .iter()
                .flat_map(|line| line.split(|word| ["&&", "|", ">"].contains(&word.as_str())))
                .filter(|call| call.first().is_some_and(|program| program == "rke2-init"))
                .collect();
            let is_shown = calls.iter().any(|call| call.iter().take(path.len()).eq(&path));
            assert!(is_shown, "`{}` has no example", path.join(" "));
            for call in calls {
                assert_eq!(Cli::try_parse_from(call).err().map(|error| error.to_string()), None, "{call:?}");
            }
            check_examples(inner, &path);
        }
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        check_examples(&Cli::command(), &["rke2-init"]);
    }
}
