//! How RKE2 is set up on this node, read without a spec. `import` and adoption start from it.

mod cluster;
mod launch;
mod manifests;

use std::net::IpAddr;
use std::path::{Path, PathBuf};

pub use launch::Launch;
pub use manifests::{ManifestFile, Origin, is_named};
use serde_json::Value;

use super::foreign::{drop_ins_of, read_config};
use super::{Rke2State, host_name};
use crate::rke2::kube_vip::is_kube_vip;
use crate::rke2::{ConfigFile, Role, Setting, Settings, key, paths};
use crate::spec::MAX_FILE;
use crate::util::reader::Reader;
use crate::util::root::Root;
use crate::util::secret::Secret;
use crate::util::{tls, yaml};

/// It has no `Debug`, because most of it may hold secrets.
#[derive(Clone)]
pub struct Setup {
    pub role: Role,
    pub launch: Launch,
    pub config: Option<ConfigFile>,
    pub drop_ins: Vec<ConfigFile>,
    /// What RKE2 runs with. A token that is in a file has been read.
    pub settings: Settings,
    pub state: Rke2State,
    /// The Node's name.
    pub name: Option<String>,
    /// The address of this server's etcd member.
    pub etcd_address: Option<IpAddr>,
    pub registries: Option<String>,
    pub manifests: Vec<ManifestFile>,
    pub static_pods: Vec<ManifestFile>,
    /// What else of the user's RKE2 reads: the files that settings name, containerd's templates and static pods.
    pub other_files: Vec<PathBuf>,
    pub cluster: cluster::ClusterObjects,
}

impl Setup {
    pub fn read(root: &Root) -> anyhow::Result<Self> {
        Reader::strict(root, |host| {
            let [server, agent] = [Role::Server, Role::Agent].map(|role| Self::read_as(host, role));
            let is_enabled = |role: Role| {
                host.link_metadata(format!("{}/{}", paths::ENABLED_UNITS, role.unit())).is_some()
            };
            let is_server = if server.state.was_server() || agent.state.accepted {
                server.state.was_server()
            } else if is_enabled(Role::Server) != is_enabled(Role::Agent) {
                is_enabled(Role::Server)
            } else {
                !agent.settings.has(key!("server")) || server.settings.0.keys().any(|key| key.servers_only)
            };
            if is_server { server } else { agent }
        })
    }

    fn read_as(host: &Reader, role: Role) -> Self {
        let launch = Launch::read(host, role);
        let path = launch.config_file();
        let config = read_config(host, path.clone()).map(|(file, _)| file);
        let drop_ins = drop_ins_of(host, &path);
        let mut settings = launch.effective(config.iter().chain(&drop_ins));
        settings.0.retain(|key, _| role == Role::Server || !key.servers_only);
        for (key, file) in
            [(key!("token"), key!("token-file")), (key!("agent-token"), key!("agent-token-file"))]
        {
            if let Some(token) =
                settings.text(file).and_then(|path| host.text(path)).filter(|text| !text.is_empty())
            {
                settings.set(key, Setting::Secret(Secret::new(&token)));
                settings.0.shift_remove(file);
            }
        }
        let data_dir = settings.data_dir();
        let manifests = |folder, disabled| match role {
            Role::Server => ManifestFile::all_in(host, &data_dir.join(folder), disabled),
            Role::Agent => Vec::new(),
        };
        Self {
            state: Rke2State::read(host, data_dir),
            name: certified_name(host, data_dir).or_else(|| configured_name(host, &settings)),
            etcd_address: etcd_address(host, data_dir),
            registries: host.document(paths::REGISTRIES_FILE, MAX_FILE),
            manifests: manifests(paths::MANIFESTS, settings.list(key!("disable"))),
            static_pods: manifests(paths::STATIC_PODS, &[]),
            other_files: other_files(host, &settings),
            cluster: Default::default(),
            role,
            launch,
            config,
            drop_ins,
            settings,
        }
    }

    /// RKE2's config files, in the order in which it reads them.
    pub fn files(&self) -> impl DoubleEndedIterator<Item = &ConfigFile> {
        self.config.iter().chain(&self.drop_ins)
    }

    /// A node can also be set up with variables alone.
    pub fn has_config(&self) -> bool {
        self.files().next().is_some() || self.settings.has(key!("token"))
    }

    /// An object in RKE2's namespace, as the cluster has it, or else as the last file to name it would make it.
    pub fn object(&self, kind: &str, name: &str) -> Option<&Value> {
        let applied = self.manifests.iter().rev().filter(|file| file.origin != Origin::Unused);
        let mut objects = self.cluster.objects.iter().chain(applied.flat_map(|file| &file.objects));
        objects.find(|object| is_named(object, kind, name))
    }

    /// Whether a file that something else keeps has this object.
    pub fn is_linked(&self, kind: &str, name: &str) -> bool {
        let linked = self.manifests.iter().filter(|file| file.origin == Origin::Linked);
        linked.flat_map(|file| &file.objects).any(|object| is_named(object, kind, name))
    }

    /// The files that run kube-vip, each with the object that does so.
    pub fn kube_vips(&self) -> impl Iterator<Item = (&ManifestFile, &Value)> {
        let files = self.manifests.iter().chain(&self.static_pods);
        let files = files.filter(|file| matches!(file.origin, Origin::Foreign | Origin::Linked));
        files
            .flat_map(|file| file.objects.iter().map(move |object| (file, object)))
            .filter(|(_, object)| is_kube_vip(object))
    }
}

fn other_files(host: &Reader, settings: &Settings) -> Vec<PathBuf> {
    const OWN_PODS: [&str; 6] = [
        "etcd",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "kube-proxy",
        "cloud-controller-manager",
    ];
    let outputs = [key!("write-kubeconfig"), key!("log"), key!("private-registry")];
    let inputs = settings.0.keys().filter(|key| !outputs.contains(key));
    let values =
        inputs.flat_map(|key| settings.list(key).iter().map(String::as_str).chain(settings.text(key)));
    let named = values.flat_map(|value| value.split(['=', ':', ','])).filter(|word| word.starts_with('/'));
    let in_data = |folder| host.list(settings.data_dir().join(folder)).into_iter();
    let templates =
        in_data(paths::CONTAINERD_CONFIG).filter(|path| path.extension().is_some_and(|it| it == "tmpl"));
    let pods = in_data(paths::STATIC_PODS)
        .filter(|path| !OWN_PODS.iter().any(|own| path.ends_with(format!("{own}.yaml"))));
    let all = named.map(PathBuf::from).chain(templates).chain(pods);
    crate::util::distinct(all.filter(|path| host.root.join(path).is_file()))
}

/// The name in the kubelet's certificate is the Node's, however RKE2 came by it.
fn certified_name(host: &Reader, data_dir: &Path) -> Option<String> {
    const PREFIX: &[u8] = b"system:node:";
    let certificates = tls::certificates(host.text(data_dir.join(paths::KUBELET_CERTIFICATE))?.as_bytes())?;
    let der = certificates.first()?;
    // In DER, the byte before a short text is its length.
    let start = der.windows(PREFIX.len()).position(|bytes| bytes == PREFIX)?;
    let length = usize::from(*der.get(start.checked_sub(1)?)?);
    String::from_utf8(der.get(start + PREFIX.len()..start + length)?.to_vec()).ok()
}

fn configured_name(host: &Reader, settings: &Settings) -> Option<String> {
    let name =
        settings.text(key!("node-name")).map(str::to_owned).or_else(|| host_name(host))?.to_lowercase();
    let id = if settings.is_on(key!("with-node-id")) { host.text(paths::NODE_ID) } else { None };
    Some(id.map_or(name.clone(), |id| format!("{name}-{id}")))
}

fn etcd_address(host: &Reader, data_dir: &Path) -> Option<IpAddr> {
    let config = yaml::parse(&host.text(data_dir.join(paths::ETCD_CONFIG))?).ok()?.documents.pop()?;
    // RKE2 writes the first key only until the member has started once, and puts loopback first in the second.
    let lists = ["initial-advertise-peer-urls", "listen-peer-urls"].map(|key| config.get(key));
    let urls = lists.into_iter().flatten().filter_map(yaml::YamlNode::text).flat_map(|list| list.split(','));
    urls.filter_map(|url| crate::util::host_of_url(url)?.parse().ok())
        .find(|address: &IpAddr| !address.is_loopback() && !address.is_unspecified())
}
