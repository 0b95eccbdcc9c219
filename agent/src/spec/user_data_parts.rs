//! The forms that cloud-init takes user-data in: plain, gzip, MIME parts and Jinja templates.

use std::io;

use mailparse::MailHeaderMap;

use super::draft::place;
use super::sources::{MAX_FILE, Source};
use super::user_data::decode_content;
use crate::finding::Finding;
use crate::finding::catalog::spec::{USER_DATA, USER_DATA_RISK};
use crate::util::root::read_limited;
use crate::util::yaml::{Map, Place, Value, YamlNode};

const HEADER: &str = "#cloud-config";
const RENDER: &str = "fill it in with `cloud-init devel render` on a node, and check the result";
/// It passes for a name, a host, an interface and a token.
const STAND_IN: &str = "filled-by-jinja";

/// The cloud-configs in this user-data, in order.
pub fn cloud_configs(bytes: Vec<u8>, start: &Place, findings: &mut Vec<Finding>) -> io::Result<Vec<Source>> {
    // `H4sI` is gzip's signature in base64, which is what Terraform's `cloudinit_config` gives.
    let signatures = [(&b"\x1f\x8b"[..], "gzip"), (b"H4sI", "gzip+base64")];
    let encoding =
        signatures.iter().find(|(signature, _)| bytes.starts_with(signature)).map_or("", |(_, name)| name);
    let text = read_limited(decode_content(bytes, encoding)?.as_slice(), MAX_FILE)?;
    let is_mime = ["content-type:", "mime-version:", "from "].iter().any(|header| starts_with(&text, header));
    if !is_mime {
        return Ok(Vec::from_iter(cloud_config(text, start.clone(), findings)));
    }
    let message = mailparse::parse_mail(text.as_bytes()).map_err(io::Error::other)?;
    let mut sources = Vec::new();
    for (index, part) in message.parts().filter(|part| part.subparts.is_empty()).enumerate() {
        let start = Place { file: format!("{} (part {})", start.file, index + 1).into(), line: 1 };
        let body = part.get_body_raw().map_err(io::Error::other)?;
        let mut body = String::from_utf8_lossy_owned(body);
        // The header means the same as the key, and a last line moves no other line's number.
        let how = ["Merge-Type", "X-Merge-Type"].iter().find_map(|name| part.headers.get_first_value(name));
        if let Some(how) = how
            && !body.contains("\nmerge_")
        {
            body += &format!("\nmerge_how: {}\n", serde_json::Value::from(how));
        }
        if part.ctype.mimetype == "text/cloud-config" && !starts_with(&body, "## template:") {
            sources.push(Source { start, text: body });
        } else if body.lines().take(2).any(|line| starts_with(line, HEADER)) {
            sources.extend(cloud_config(body, start, findings));
        }
    }
    Ok(sources)
}

/// One cloud-config of several. A later part's list replaces the earlier one, unless the part asks to append.
pub fn merged(documents: Vec<YamlNode>, start: &Place) -> YamlNode {
    let mut all = Map::new();
    for document in documents {
        let how = ["merge_how", "merge_type"].iter().find_map(|key| document.get(key));
        let appends = how.is_some_and(|how| how.to_json().to_string().contains("append"));
        for (key, mut node) in document.map().cloned().unwrap_or_default() {
            if let (true, Some(earlier), Value::List(items)) = (appends, all.get(&key), &mut node.value) {
                items.splice(..0, YamlNode::items(earlier).iter().cloned());
            }
            all.insert(key, node);
        }
    }
    YamlNode { at: start.clone(), value: Value::Map(all) }
}

/// As cloud-init tells the kind of a text.
fn starts_with(text: &str, prefix: &str) -> bool {
    text.trim_start().get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

fn cloud_config(text: String, start: Place, findings: &mut Vec<Finding>) -> Option<Source> {
    let mut report = |finding| findings.push(place(finding, &start));
    let body = text.trim_start_matches('\u{feff}');
    let is_template = starts_with(body, "## template:");
    let body = if is_template { body.trim_start().split_once('\n').unwrap_or_default().1 } else { body };
    if starts_with(body, "#!") || starts_with(body, "#include") || starts_with(body, "#cloud-config-") {
        let message = "only a `#cloud-config` can be checked, and this is another kind of user-data";
        report(USER_DATA.found(message, "check the spec itself, with `--config`"));
        return None;
    }
    if !starts_with(body, HEADER) {
        let message = "cloud-init ignores user-data that does not start with `#cloud-config`";
        report(USER_DATA.found(message, "make that the first line, before any `---` or comment"));
    } else if text.starts_with('\u{feff}') {
        let message = "cloud-init may not recognise user-data that starts with a byte order mark";
        report(USER_DATA_RISK.found(message, "save it as UTF-8 without one"));
    }
    if is_template && text.contains("{%") {
        report(USER_DATA.found("a Jinja template with `{% %}` cannot be checked as it stands", RENDER));
        return None;
    }
    if is_template && text.contains("{{") {
        let message = format!("each Jinja expression was checked as the word `{STAND_IN}`");
        report(USER_DATA_RISK.found(message, RENDER));
        let text = regex_lite::Regex::new(r"\{\{.*?\}\}").ok()?.replace_all(&text, STAND_IN).into_owned();
        return Some(Source { start, text });
    }
    Some(Source { start, text })
}
