//! RKE2's config.yaml.

use super::{joined, yaml_file};
use crate::node::decide::Decision;
use crate::node::observe::Facts;
use crate::rke2::key;
use crate::rke2::paths::CONFIG_FILE;
use crate::rke2::{Setting, Settings};
use crate::spec::{PLATFORM_LABEL, Spec};
use crate::state::{Cloud, File, Kind};
use crate::util::machine_uuid::vsphere_provider_id;

pub fn file(spec: &Spec, facts: &Facts, decision: &Decision) -> anyhow::Result<File> {
    let mut config = settings(spec, decision);
    // RKE2 would publish it on the Node, so it goes in the unit's environment.
    config.0.shift_remove(key!("etcd-s3-session-token"));
    if decision.selinux && facts.leaves_selinux_open(spec) {
        config.set(key!("selinux"), Setting::Flag(true));
    }
    let entries = config.0.into_iter().map(|(key, setting)| (key.name, setting.to_json()));
    yaml_file(CONFIG_FILE, Kind::Config, &[entries.collect()])
}

pub fn settings(spec: &Spec, decision: &Decision) -> Settings {
    let mut config = Settings::default();
    config.0.extend(decision.server.as_ref().map(|url| (key!("server"), Setting::Text(url.to_string()))));
    config.set(key!("token"), Setting::Secret(decision.token.text.clone()));
    if let (true, Some(token)) = (spec.is_server(), &spec.cluster.agent_token) {
        config.set(key!("agent-token"), Setting::Secret(token.text.clone()));
    }
    config.set(key!("node-name"), Setting::Text(decision.name.to_string()));
    config.append(key!("node-ip"), decision.addresses.iter().map(ToString::to_string).collect());
    let rest = spec.rke2_config_with(|config| {
        config.append(key!("kubelet-arg"), kubelet_arguments(decision));
        if matches!(decision.cloud, Cloud::Vsphere { .. }) {
            config.append(key!("node-label"), vec![format!("{}={}", PLATFORM_LABEL.0, PLATFORM_LABEL.1)]);
        }
    });
    config.0.extend(rest.0);
    // RKE2 would otherwise advertise the external address to the cluster.
    if spec.is_server() && config.has(key!("node-external-ip")) && !config.has(key!("advertise-address")) {
        let address = decision.addresses.first().map(|address| Setting::Text(address.to_string()));
        config.0.extend(address.map(|address| (key!("advertise-address"), address)));
    }
    config
}

fn kubelet_arguments(decision: &Decision) -> Vec<String> {
    let cloud = match decision.cloud {
        Cloud::Vsphere { provider_id: Some(uuid) } => {
            Some(format!("provider-id={}", vsphere_provider_id(uuid)))
        }
        // It follows RKE2's own flag, so the Node registers without the `uninitialized` taint.
        Cloud::NonVmware => Some("cloud-provider=".into()),
        _ => None,
    };
    // Without its own cloud controller, RKE2 hands the kubelet only a single-stack address.
    let is_dual_stack = decision.addresses.len() > 1 && decision.cloud != Cloud::BuiltIn;
    cloud
        .into_iter()
        .chain(is_dual_stack.then(|| format!("node-ip={}", joined(&decision.addresses, ","))))
        .collect()
}
