//! The variables and arguments that systemd starts RKE2 with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::rke2::keys::{self, ValueKind};
use crate::rke2::{ConfigFile, Role, Settings, key, key_of_variable, long_name, paths};
use crate::util::reader::Reader;

/// The first folder that has a file of some name hides the later ones.
const UNIT_FOLDERS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];
/// What RKE2's own units say, for an image where none is installed.
const STOCK_UNIT: &str = "EnvironmentFile=-/etc/default/%N\nEnvironmentFile=-/etc/sysconfig/%N\n\
                          EnvironmentFile=-/usr/local/lib/systemd/system/%N.env";

/// It has no `Debug`, because a variable may hold a secret.
#[derive(Clone, Default)]
pub struct Launch {
    /// Each value, with the file that sets it.
    pub variables: BTreeMap<String, (String, PathBuf)>,
    /// The flags in `ExecStart`, and the file of that line.
    pub arguments: ConfigFile,
    /// The same flags, as they are written.
    pub words: Vec<String>,
}

impl Launch {
    pub fn read(host: &Reader, role: Role) -> Self {
        let mut launch = Self::default();
        let (mut files, mut command) = (Vec::new(), (String::new(), PathBuf::new()));
        for (path, text) in unit_files(host, role.unit()) {
            let text = text.replace("\\\n", " ").replace("%N", &format!("rke2-{role}")).replace("%%", "%");
            for (name, value) in assignments(&text) {
                match (name, value) {
                    ("Environment", "") => launch.variables.clear(),
                    ("Environment", _) => {
                        for pair in shlex::split(value).unwrap_or_default() {
                            assignments(&pair).for_each(|(name, value)| launch.set(name, value, &path));
                        }
                    }
                    ("EnvironmentFile", "") => files.clear(),
                    ("EnvironmentFile", _) => files.push(PathBuf::from(value.trim_start_matches('-'))),
                    ("ExecStart", _) => command = (value.to_owned(), path.clone()),
                    _ => {}
                }
            }
        }
        for path in files.iter().filter(|path| **path != *paths::ENVIRONMENT_FILE) {
            for (name, value) in assignments(&host.text(path).unwrap_or_default().replace("\\\n", "")) {
                let unquoted = if value.starts_with(['"', '\'']) { shlex::split(value) } else { None };
                launch.set(name, &unquoted.map_or(value.to_owned(), |words| words.concat()), path);
            }
        }
        launch.arguments = ConfigFile { path: command.1, ..launch.flags(&command.0, role) };
        let words = shlex::split(&command.0).unwrap_or_default().into_iter();
        let flags = words.skip_while(|word| *word != role.to_string()).skip(1);
        launch.words = flags.filter(|word| !word.starts_with('$')).collect();
        launch
    }

    /// What RKE2 runs with: its arguments beat its files, and those beat its variables.
    pub fn effective<'a>(&self, files: impl IntoIterator<Item = &'a ConfigFile>) -> Settings {
        self.without_arguments(files).overlaid([&self.arguments])
    }

    pub fn without_arguments<'a>(&self, files: impl IntoIterator<Item = &'a ConfigFile>) -> Settings {
        let pairs = (self.variables.iter())
            .filter_map(|(name, (value, _))| Some((key_of_variable(name)?.name.to_owned(), value.clone())));
        let mut settings = Settings::default().overlaid([&ConfigFile::from_pairs(pairs)]);
        settings.0.extend(Settings::default().overlaid(files).0);
        settings
    }

    /// Here the variable beats the argument.
    pub fn config_file(&self) -> PathBuf {
        let given = [self.without_arguments([]), self.effective([])];
        given.iter().find_map(|settings| settings.text(key!("config"))).unwrap_or(paths::CONFIG_FILE).into()
    }

    fn set(&mut self, name: &str, value: &str, path: &Path) {
        self.variables.insert(name.into(), (value.into(), path.into()));
    }

    fn flags(&self, command: &str, role: Role) -> ConfigFile {
        let expand = |word: String| {
            let name = word.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
            match name.map(|name| self.variables.get(name)) {
                Some(variable) => variable.and_then(|(value, _)| shlex::split(value)).unwrap_or_default(),
                None => vec![word],
            }
        };
        let words = shlex::split(command).unwrap_or_default().into_iter().flat_map(expand);
        let mut words = words.skip_while(|word| *word != role.to_string()).skip(1);
        let mut pairs = Vec::new();
        while let Some(word) = words.next() {
            let flag = word.trim_start_matches('-');
            let (name, value) =
                flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let Some(key) = keys::find(long_name(name)) else { continue };
            let value = match value {
                Some(value) => value.to_owned(),
                None if key.kind == ValueKind::Flag => "true".into(),
                None => words.next().unwrap_or_default(),
            };
            // An argument adds to a list from the files.
            let appends = if matches!(key.kind, ValueKind::List | ValueKind::Arguments) { "+" } else { "" };
            pairs.push((format!("{key}{appends}"), value));
        }
        ConfigFile::from_pairs(pairs)
    }
}

/// The unit and its drop-ins, in the order in which systemd reads them.
fn unit_files(host: &Reader, unit: &str) -> Vec<(PathBuf, String)> {
    let with_text = |path: PathBuf| host.text(&path).map(|text| (path, text));
    let main = UNIT_FOLDERS.iter().find_map(|folder| with_text(Path::new(folder).join(unit)));
    let drop_ins: BTreeMap<_, _> = (UNIT_FOLDERS.iter().rev())
        .flat_map(|folder| host.list(format!("{folder}/{unit}.d")))
        .filter(|path| path.extension().is_some_and(|extension| extension == "conf"))
        .map(|path| (path.file_name().map(ToOwned::to_owned), path))
        .collect();
    let main = main.unwrap_or_else(|| (PathBuf::new(), STOCK_UNIT.into()));
    [main].into_iter().chain(drop_ins.into_values().filter_map(with_text)).collect()
}

/// The `NAME=value` lines. systemd skips the others, such as those that start with `export`.
fn assignments(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    pairs
        .map(|(name, value)| (name.trim(), value.trim()))
        .filter(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}
