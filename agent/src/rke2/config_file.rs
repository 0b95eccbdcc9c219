//! RKE2's config.yaml, or a file in config.yaml.d, whoever wrote it.

use std::path::PathBuf;

use crate::util::yaml::{self, Map, Place, Style, Value, YamlNode};

#[derive(Clone, Debug, Default)]
pub struct ConfigFile {
    pub path: PathBuf,
    /// `None` if RKE2 could not read the file either.
    pub keys: Option<Map>,
}

impl ConfigFile {
    pub fn parse(path: PathBuf, text: &str) -> Self {
        let documents = yaml::parse(text).ok().map(|parsed| parsed.documents);
        let keys =
            documents.and_then(|all| all.first().map_or(Some(Map::new()), |first| first.map().cloned()));
        let spelt_out = |(name, node): (String, YamlNode)| (long_name(&name).to_owned(), node);
        Self { path, keys: keys.map(|keys| keys.into_iter().map(spelt_out).collect()) }
    }

    /// Keys that came by another way than a file. One that is repeated makes a list.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        let node = |value| YamlNode { at: Place { file: "".into(), line: 1 }, value };
        let mut keys = Map::new();
        for (name, text) in pairs {
            let earlier = keys.get(&name).map(YamlNode::items).unwrap_or_default();
            let items = [earlier, &[node(Value::Scalar(text.into(), Style::Quoted))]].concat();
            keys.insert(name, node(Value::List(items)));
        }
        Self { path: PathBuf::new(), keys: Some(keys) }
    }

    /// Each key, without the `+` that appends, and its value.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &YamlNode)> {
        self.keys.iter().flatten().map(|(key, node)| (key.trim_end_matches('+'), node))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries().map(|(name, _)| name)
    }
}

/// The key that one of RKE2's one-letter flags stands for.
pub fn long_name(name: &str) -> &str {
    match name {
        "c" => "config",
        "d" => "data-dir",
        "i" => "node-ip",
        "l" => "log",
        "o" => "write-kubeconfig",
        "s" => "server",
        "t" => "token",
        other => other,
    }
}
