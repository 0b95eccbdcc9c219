//! The last pass over every text in a bundle. It is all that a journal gets.

use std::collections::HashMap;

use regex::{Captures, Regex};

use crate::node::observe::Observation;
use crate::rke2::Setting;
use crate::spec::{Masker, StoredSpec};
use crate::state::spec_folder;
use crate::util::root::Root;
use crate::util::secret::{MASK, Secret};

/// What looks like a secret, whether or not we know it. The groups are the parts that stay.
const SHAPES: [&str; 3] = [
    r"(://)[^\s/]+:[^\s]*(?<after>@)",
    r#"(K10[0-9a-f]{64}::)[^\s"]+"#,
    r#"(?i)((?:token|password|passwd|secret|secret[-_]key|access[-_]key)=\\?["']?)(?:[^\s"'\\]|\\[^"])+"#,
];

pub struct Redactor {
    secrets: Masker,
    shapes: Vec<Regex>,
    digest: Regex,
    /// A guess at a secret can be tested against its digest. A number still shows which digests are equal.
    digests: HashMap<String, usize>,
}

impl Redactor {
    /// A journal is older than the spec, so this also knows the secrets of earlier specs and of RKE2's own config.
    pub fn new(root: &Root, observed: &Observation) -> anyhow::Result<Self> {
        let mut secrets: Vec<_> = observed.draft.secrets.iter().map(|(_, secret)| secret.clone()).collect();
        for path in root.list(spec_folder())? {
            let stored = root.read(path)?.and_then(|bytes| StoredSpec::open_with_secrets(&bytes));
            secrets.extend(stored.into_iter().flat_map(|(_, secrets)| secrets));
        }
        for setting in observed.facts.on_disk().0.into_values() {
            if let Setting::Secret(secret) = setting {
                secrets.push(secret);
            }
        }
        secrets.extend(observed.facts.rke2_state.token.iter().map(|token| token.text.clone()));
        // As JSON and RKE2's log quote them.
        let escaped =
            |secret: &Secret| Secret::new(&secret.expose().replace('\\', r"\\").replace('"', r#"\""#));
        secrets.extend(Vec::from_iter(secrets.iter().map(escaped)));
        Ok(Self {
            secrets: Masker::new(&secrets),
            shapes: SHAPES.into_iter().map(Regex::new).collect::<Result<_, _>>()?,
            digest: Regex::new("[0-9a-f]{32,}")?,
            digests: HashMap::new(),
        })
    }

    pub fn redact(&mut self, text: &str) -> String {
        let mut text = self.secrets.mask(text);
        for shape in &self.shapes {
            text = shape.replace_all(&text, format!("${{1}}{MASK}${{after}}")).into_owned();
        }
        let number = |found: &Captures| {
            let next = self.digests.len() + 1;
            format!("<digest {}>", self.digests.entry(found[0].to_owned()).or_insert(next))
        };
        self.digest.replace_all(&text, number).into_owned()
    }
}
