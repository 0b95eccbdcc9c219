//! `doctor --bundle`: what somebody needs to help with this node, in one archive that holds no secret.

mod redact;
mod spec;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;

use self::redact::Redactor;
use super::report::DoctorReport;
use crate::commands::output;
use crate::node::pipeline::Evaluation;
use crate::node::plan::masked;
use crate::node::status;
use crate::rke2::paths::{CONFIG_FILE, REGISTRIES_FILE};
use crate::state::{Kind, STATE_FILE};
use crate::util::command;
use crate::util::root::Root;
use crate::util::timestamp::Timestamp;

const FOLDER: &str = "rke2-init-bundle";
const UNITS: [&str; 3] = ["rke2-init", "rke2-server", "rke2-agent"];
const JOURNAL_LINES: &str = "--lines=5000";

/// Texts by their path in the archive.
type Entries = BTreeMap<PathBuf, String>;

pub async fn write(
    path: &Path,
    root: &Root,
    evaluation: &Evaluation,
    report: &DoctorReport,
) -> anyhow::Result<()> {
    let status = status::Report::gather(root, evaluation).await;
    let mut entries = Entries::from([
        ("doctor.txt".into(), report.text(true, false)?),
        ("doctor.json".into(), serde_json::to_string_pretty(report)?),
        ("status.txt".into(), status.to_string()),
        ("status.json".into(), serde_json::to_string_pretty(&status)?),
    ]);
    entries.extend(spec::entries(root, &evaluation.observed)?);
    entries.extend(files(root, evaluation));
    if root.is_live() {
        for unit in UNITS {
            entries.insert(format!("journal/{unit}.log").into(), journal(unit).await);
        }
    }
    output::save(path, &archive(entries, Redactor::new(root, &evaluation.observed)?)?)
}

/// Only what is named here is taken: the rest of the state folder holds whole secrets.
fn files(root: &Root, evaluation: &Evaluation) -> Entries {
    let observed = &evaluation.observed;
    let drop_ins = observed.facts.foreign.drop_ins.iter().map(|file| file.path.clone());
    let configs = drop_ins.chain([CONFIG_FILE, REGISTRIES_FILE].map(PathBuf::from));
    let owned = observed.state().into_iter().flat_map(|state| state.files.owned.clone());
    // A file of `files:` can be in any format, so no rule could find its secrets.
    let owned = owned.filter(|(_, kind)| !matches!(kind, Kind::UserFile(_) | Kind::Seed));
    let all = configs.map(|path| (path, Kind::Config)).chain(owned).chain([(STATE_FILE.into(), Kind::Host)]);
    all.filter_map(|(path, kind)| {
        let text = text_of(root, &path, |bytes| masked(bytes, kind, &observed.draft))?;
        Some((below("files", &path), text))
    })
    .collect()
}

/// A file that cannot be read gets an entry that says why.
fn text_of(root: &Root, path: &Path, mask: impl Fn(&[u8]) -> String) -> Option<String> {
    match root.read(path) {
        Ok(bytes) => Some(mask(&bytes?)),
        Err(error) => Some(format!("# cannot be read: {error}\n")),
    }
}

fn below(folder: &str, path: &Path) -> PathBuf {
    let names = path.components().filter(|part| matches!(part, std::path::Component::Normal(_)));
    Path::new(folder).join(names.collect::<PathBuf>())
}

async fn journal(unit: &str) -> String {
    let arguments = ["--unit", unit, JOURNAL_LINES, "--output=short-iso-precise", "--no-pager", "--quiet"];
    command::run("journalctl", arguments).await.unwrap_or_else(|error| format!("{error:#}\n"))
}

fn archive(entries: Entries, mut redactor: Redactor) -> anyhow::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::default()));
    for (path, text) in entries {
        let text = redactor.redact(&text);
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len().try_into()?);
        header.set_mode(0o600);
        header.set_mtime(Timestamp::now().0);
        archive.append_data(&mut header, Path::new(FOLDER).join(path), text.as_bytes())?;
    }
    Ok(archive.into_inner()?.finish()?)
}
