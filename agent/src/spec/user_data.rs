//! Finding the spec inside a cloud-config's `write_files`.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::LateSteps;
use super::draft::{parse_one, place};
use super::sources::{CONFIG_FILE, Inputs, MAX_FILE, Source, display_name, is_spec_file, unreadable};
use super::strays::{ends_in_yml, stray};
use super::user_data_parts::{cloud_configs, merged};
use crate::finding::catalog::spec::{USER_DATA, USER_DATA_RISK};
use crate::util::yaml::{self, Place, Style, YamlNode};

impl Inputs {
    /// Adds the spec files that this user-data writes, after any that are already here.
    pub fn with_user_data(mut self, path: &Path) -> Self {
        let start = Place { file: display_name(path).into(), line: 1 };
        let mut bytes = Vec::new();
        let read =
            self.open_argument(path).and_then(|file| file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes));
        let parts = match read.and_then(|_| cloud_configs(bytes, &start, &mut self.findings)) {
            Ok(parts) => parts,
            Err(error) => {
                self.findings.push(unreadable(path, &error));
                return self;
            }
        };
        let documents: Vec<_> = parts.iter().filter_map(|part| parse_one(part, &mut self.findings)).collect();
        let document = merged(documents, &start);
        let starts = self.deliver(document.get("write_files").map_or(&[], YamlNode::items));
        if starts.is_empty() && self.findings.iter().all(|finding| !finding.is_failure()) {
            let fix =
                format!("add a `write_files` entry for {CONFIG_FILE}, or for a file in `conf.d` beside it");
            self.findings.push(place(USER_DATA.found("it writes no rke2-init spec", fix), &start));
        }
        if let Some(summary) =
            LateSteps::find(std::slice::from_ref(&document), Vec::new(), |_| None).summary()
        {
            let message =
                format!("cloud-init's final stage may {summary}, so RKE2's first start will wait for it");
            let fix = "for a faster start, use `fs_setup`, `mounts`, `hostname` or `bootcmd`; \
                       if a command waits for RKE2, run `rke2-init apply` before it";
            self.findings.push(place(
                USER_DATA_RISK.found(message, fix),
                &document.get("runcmd").unwrap_or(&document).at,
            ));
        }
        let mut starts: Vec<_> = starts.into_iter().collect();
        starts.sort_by_key(|(path, _)| path != Path::new(CONFIG_FILE));
        for (path, start) in starts {
            match self.attachment(&path) {
                Ok(text) => self.sources.push(Source { start, text }),
                Err(error) => self.findings.push(unreadable(&path, &error)),
            }
        }
        self
    }

    /// Records what each entry writes, and returns where the text of each spec file starts.
    fn deliver(&mut self, entries: &[YamlNode]) -> BTreeMap<PathBuf, Place> {
        let mut starts = BTreeMap::new();
        for entry in entries {
            let Some(path) = entry.get("path").and_then(YamlNode::text) else { continue };
            let path = Path::new("/").join(path);
            let is_set = |key| entry.get(key).and_then(YamlNode::text).and_then(yaml::boolean) == Some(true);
            self.findings.extend(ends_in_yml(&path));
            let bytes = match content(entry).and_then(|bytes| self.spend(bytes.len()).map(|()| bytes)) {
                Ok(bytes) => bytes,
                Err(error) if path.starts_with("/etc/rke2-init") => {
                    let message = format!("the content of {} cannot be decoded: {error}", path.display());
                    self.findings.push(place(
                        USER_DATA.found(message, "make `encoding` and `content` agree"),
                        &entry.at,
                    ));
                    continue;
                }
                Err(_) => continue,
            };
            self.strays.extend(stray(&path, || String::from_utf8(bytes.clone()).ok()));
            if is_spec_file(&path) {
                starts.insert(path.clone(), start_of(entry, &path, is_set("append")));
            }
            let file = self.delivered.entry(path).or_default();
            if !is_set("append") {
                file.clear();
            }
            file.extend(bytes);
        }
        starts
    }
}

/// A plain block keeps the user-data's own line numbers. Anything else is numbered as the file it becomes.
fn start_of(entry: &YamlNode, path: &Path, appended: bool) -> Place {
    match entry.get("content") {
        Some(content)
            if content.style() == Some(Style::Block) && entry.get("encoding").is_none() && !appended =>
        {
            Place { line: content.at.line + 1, ..content.at.clone() }
        }
        _ => Place { file: format!("{} ({})", entry.at.file, path.display()).into(), line: 1 },
    }
}

pub(super) fn content(entry: &YamlNode) -> io::Result<Vec<u8>> {
    let Some(node) = entry.get("content") else { return Ok(Vec::new()) };
    let text = node.text().ok_or_else(|| io::Error::other("it is not text; start it with `|`"))?.as_bytes();
    let bytes = if node.style() == Some(Style::Binary) { from_base64(text)? } else { text.to_vec() };
    decode_content(bytes, entry.get("encoding").and_then(YamlNode::text).unwrap_or_default())
}

/// Undoes one of cloud-init's encodings.
pub fn decode_content(bytes: Vec<u8>, encoding: &str) -> io::Result<Vec<u8>> {
    match encoding.trim().to_lowercase().as_str() {
        "" | "text/plain" => Ok(bytes),
        "b64" | "base64" => from_base64(&bytes),
        "gz" | "gzip" => gunzip(&bytes),
        "gz+b64" | "gz+base64" | "gzip+b64" | "gzip+base64" => gunzip(&from_base64(&bytes)?),
        _ => Err(io::Error::other("cloud-init does not know this `encoding`")),
    }
}

fn from_base64(text: &[u8]) -> io::Result<Vec<u8>> {
    let digits: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    BASE64_STANDARD.decode(digits).map_err(|_| io::Error::other("it is not base64"))
}

/// Stops one byte past the limit, which is enough for the reader of the file to refuse it.
fn gunzip(packed: &[u8]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    flate2::read::MultiGzDecoder::new(packed).take(MAX_FILE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
