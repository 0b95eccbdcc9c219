//! What RKE2 and cloud-init have on the template.

use std::path::{Path, PathBuf};

use super::baked::{first_document, holds_secret_object, text};
use super::search::{ensure_inside, files_below, matching_any};
use crate::finding::Finding;
use crate::finding::catalog::template::{CLOUD_INIT, NODE_STATE, RKE2, RKE2_CONFIG, SECRET};
use crate::node::host::Service;
use crate::node::observe::{ForeignFiles, Os, Rke2State};
use crate::rke2::keys::{self, ValueKind};
use crate::rke2::paths::{
    CONFIG_FILE, DEFAULT_DATA_DIR, NODE_PASSWORD, REGISTRIES_FILE, SERVER_TLS, manifest_folder,
};
use crate::rke2::{ConfigFile, Installed, Role, Settings};
use crate::util::distinct;
use crate::util::reader::Reader;
use crate::util::root::Root;
use crate::util::yaml::YamlNode;

const CLOUD_INIT_OVERRIDES: [&str; 4] = [
    "/etc/cloud/cloud-init.disabled",
    "/etc/cloud/cloud.cfg.d/99-installer.cfg",
    "/var/lib/cloud/seed/nocloud/meta-data",
    "/var/lib/cloud/seed/nocloud-net/meta-data",
];
const UNITS: [Role; 2] = [Role::Server, Role::Agent];

fn configs(root: &Root) -> anyhow::Result<Vec<ConfigFile>> {
    let foreign = Reader::strict(root, |host| ForeignFiles::read(host, Path::new(DEFAULT_DATA_DIR)))?;
    Ok(foreign.config.into_iter().chain(foreign.drop_ins).collect())
}

/// The data folders that RKE2's own configuration names.
pub fn data_dirs(root: &Root) -> anyhow::Result<Vec<PathBuf>> {
    Ok(configs(root)?.iter().map(|config| Settings::default().overlaid([config]).data_dir().into()).collect())
}

pub fn node_state(root: &Root, data_dirs: &[PathBuf]) -> anyhow::Result<Vec<Finding>> {
    let fix = "build the template on a machine where RKE2 has never started";
    let folders = data_dirs.iter().flat_map(|folder| [folder.join("server"), folder.join("agent")]);
    folders.chain([NODE_PASSWORD.into()]).try_for_each(|path| ensure_inside(root, &path))?;
    Reader::strict(root, |host| {
        let paths = distinct(data_dirs.iter().flat_map(|folder| Rke2State::read(host, folder).found));
        let on_disk = paths.iter().map(|path| format!("{} is RKE2's node state", path.display()));
        let running = UNITS.map(Role::unit).into_iter().filter(|unit| Service::read(host, unit).running);
        let causes = running.map(|unit| format!("{unit} is running")).chain(on_disk);
        causes.map(|cause| NODE_STATE.found(cause, fix)).collect()
    })
}

/// `settings` are those of the baked spec.
pub async fn check(root: &Root, data_dirs: &[PathBuf], settings: Settings) -> anyhow::Result<Vec<Finding>> {
    let mut found = Vec::new();
    let install = "install it with packaging/packer/install-rke2.sh";
    let installed = Installed::find(root, None).await;
    let os = Reader::strict(root, Os::read)?;
    found
        .extend(os.faults(installed.as_ref().and_then(|it| it.version), &settings.overlaid(&configs(root)?)));
    found.extend(os.disks_without_uuids());
    if installed.is_none() {
        found.push(RKE2.found("RKE2 is not installed", install));
    } else if !Reader::strict(root, |host| UNITS.iter().any(|role| Service::is_installed(host, role.unit())))?
    {
        found.push(RKE2.found("systemd has neither rke2-server.service nor rke2-agent.service", install));
    }

    let is_ours = |path| text(root, path).is_some_and(|text| text.starts_with(crate::state::HEADER));
    for config in configs(root)?.iter().filter(|config| !is_ours(config.path.clone())) {
        if config.path == Path::new(CONFIG_FILE) {
            let fix = "move its keys under `rke2:` in the spec, and delete it";
            found.push(RKE2_CONFIG.found("clones would refuse to replace it", fix).in_file(CONFIG_FILE));
        }
        let keys = config.keys.iter().flatten().map(|(key, _)| key).filter(|key| is_secret_key(key));
        found.extend(keys.map(|key| secret("is a secret", &config.path).at(key)));
    }
    if text(root, REGISTRIES_FILE).as_deref().and_then(first_document).is_some_and(|it| has_login(&it)) {
        found.push(secret("holds a registry's login", Path::new(REGISTRIES_FILE)));
    }
    for folder in data_dirs {
        let manifests = files_below(root, &manifest_folder(folder))?.into_iter();
        let secrets = manifests.filter(|path| text(root, path).is_some_and(|it| holds_secret_object(&it)));
        found.extend(secrets.map(|path| secret("holds a Secret", &path)));
        let keys = files_below(root, &folder.join(SERVER_TLS))?.into_iter();
        let keys = keys.filter(|path| text(root, path).is_some_and(|it| it.contains("PRIVATE KEY-----")));
        found.extend(keys.map(|path| secret("is a CA's private key", &path)));
    }

    let fix = "delete it; after Ubuntu's installer, run `cloud-init clean`";
    let deaf =
        |path: PathBuf| CLOUD_INIT.found("clones would ignore their user-data", fix).in_file(path.display());
    found.extend(matching_any(root, CLOUD_INIT_OVERRIDES)?.into_iter().map(deaf));
    Ok(found)
}

fn secret(what: &str, path: &Path) -> Finding {
    SECRET.found(format!("{what}, and is baked in"), "let user-data deliver it").in_file(path.display())
}

fn is_secret_key(key: &str) -> bool {
    keys::find(key).is_some_and(|key| key.kind == ValueKind::Secret)
}

fn has_login(registries: &YamlNode) -> bool {
    let mut configs = registries.get("configs").and_then(YamlNode::map).into_iter().flatten();
    configs.any(|(_, config)| config.get("auth").is_some())
}
