//! RKE2's own settings: the role, the provider, `cluster:`, `node:` and `rke2:`.

use super::Import;
use crate::finding::Finding;
use crate::finding::catalog::node::IMPORT;
use crate::node::observe::{Facts, Platform, Setup};
use crate::rke2::keys::{self, Owner, ValueKind};
use crate::rke2::kube_vip::vip_address;
use crate::rke2::{Family, Role, Setting, Settings, key, key_of_variable};
use crate::spec::Provider;
use crate::util::{distinct, joined};

/// Returns the settings that belong under `rke2:`.
pub fn carry(setup: &Setup, facts: &Facts, import: &mut Import) -> Settings {
    let is_server = setup.role == Role::Server;
    let mut settings = setup.settings.clone();
    import.spec.set(&["role"], setup.role.to_string());
    let addresses = addresses(setup);
    import.spec.set(&["cluster", "endpoint"], endpoint(setup, &addresses, &mut import.left));
    // A first server that was given no token has made one.
    let made = setup.state.token.as_ref().map(|token| &token.text);
    import
        .spec
        .set(&["cluster", "token"], settings.secret(key!("token")).or(made).map(|token| token.expose()));
    import
        .spec
        .set(&["cluster", "agent-token"], settings.secret(key!("agent-token")).map(|token| token.expose()));
    if settings.has(key!("node-name"))
        || setup.name != facts.host_name.as_ref().map(|name| name.to_lowercase())
    {
        import.spec.set(&["node", "name"], setup.name.clone());
    }
    import.spec.set(&["node", "ip"], addresses);

    // The arguments stay in force, and would add their items a second time.
    let in_files = setup.launch.without_arguments(setup.files());
    settings.0.retain(|key, setting| {
        if let Setting::List(items) = setting {
            *items = in_files.list(key).to_vec();
            if *key == key!("node-taint") {
                *items = distinct(items.clone());
            }
        }
        key.owner == Owner::User
    });
    if is_server && let Some(external) = settings.list(key!("node-external-ip")).first().cloned() {
        // That is RKE2's default, and not ours.
        settings.0.entry(key!("advertise-address")).or_insert(Setting::Text(external));
    }
    provider(setup, facts, &mut settings, import);
    account_for_sources(setup, import);
    settings
}

/// With RKE2's name for it, where the spec must give that too.
pub fn provider_of(settings: &Settings) -> (Provider, Option<&str>) {
    match settings.text(key!("cloud-provider-name")) {
        None => (Provider::None, None),
        Some("rancher-vsphere") => (Provider::Vsphere, None),
        Some("external") => (Provider::External, None),
        other => (Provider::External, other),
    }
}

fn provider(setup: &Setup, facts: &Facts, settings: &mut Settings, import: &mut Import) {
    let (provider, name) = provider_of(&setup.settings);
    import.spec.set(&["provider"], provider.to_string());
    settings.0.extend(name.map(|name| (key!("cloud-provider-name"), Setting::Text(name.into()))));
    if provider != Provider::None && setup.role == Role::Server {
        // With a provider, a spec switches RKE2's own controller off unless it says otherwise.
        settings.0.shift_remove(key!("disable-cloud-controller"));
        if setup.settings.runs_cloud_controller(facts.rke2.as_ref().and_then(|rke2| rke2.version)) {
            settings.set(key!("disable-cloud-controller"), Setting::Flag(false));
        }
    }
    if provider == Provider::Vsphere && facts.dmi.platform != Platform::Vmware {
        let random = || uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid();
        import.spec.set(&["node", "vm-uuid"], facts.dmi.uuid().unwrap_or_else(random).to_string());
    }
}

/// The addresses that the spec must name. Without them, a node takes the default route's, as RKE2 does.
fn addresses(setup: &Setup) -> Vec<String> {
    if setup.settings.has(key!("node-ip")) {
        // The kubelet and etcd get only the first address of each family.
        let given = setup.settings.list(key!("node-ip"));
        let first_like =
            |address: &String| given.iter().find(|other| other.contains(':') == address.contains(':'));
        return distinct(given.iter().filter_map(first_like).cloned());
    }
    let known: Vec<_> = setup.etcd_address.iter().chain(&setup.cluster.addresses).collect();
    let families = distinct(known.iter().map(|address| Family::of(**address)));
    let pods = setup.settings.networks(key!("cluster-cidr"));
    let is_whole = pods.iter().all(|range| families.contains(&Family::of(range.addr())));
    // A worker's address may come from DHCP, so it is named only where IPv4 alone would be wrong.
    if !is_whole || (setup.etcd_address.is_none() && !families.contains(&Family::Ipv6)) {
        return Vec::new();
    }
    let first_of = |family: &Family| known.iter().find(|address| Family::of(***address) == *family);
    families.iter().filter_map(first_of).map(ToString::to_string).collect()
}

/// A first server names no endpoint, and its spec must not let it create a cluster again.
fn endpoint(setup: &Setup, addresses: &[String], left: &mut Vec<String>) -> Option<String> {
    if let Some(server) = setup.settings.text(key!("server")) {
        let url = url::Url::parse(server).ok().filter(|url| url.scheme() == "https");
        return Some(match url.as_ref().and_then(|url| url.host_str().zip(url.port_or_known_default())) {
            Some((host, 9345)) => host.trim_matches(['[', ']']).to_owned(),
            Some((host, port)) => format!("{host}:{port}"),
            None => server.to_owned(),
        });
    }
    let mut vips = setup.kube_vips().filter_map(|(_, object)| Some(vip_address(object)?.to_string()));
    let vip = vips.find(|vip| setup.settings.list(key!("tls-san")).contains(vip));
    let is_alone = setup.settings.uses_sqlite();
    let endpoint = if is_alone { None } else { vip }.or(addresses.first().cloned()).or(setup.name.clone())?;
    left.push(format!(
        "the right to create a cluster: `cluster.endpoint` is now {endpoint}; change it if nodes join through another address"
    ));
    (setup.role == Role::Server).then_some(endpoint)
}

fn account_for_sources(setup: &Setup, import: &mut Import) {
    for file in setup.files() {
        import.carried.insert(file.path.clone());
        for name in file.names() {
            let why = match keys::find(name) {
                None => "is not a key that rke2-init knows, so it stays in config.yaml.d".to_owned(),
                Some(key) if key.servers_only && setup.role == Role::Agent => {
                    "has no effect on an agent".into()
                }
                Some(key) => match key.owner {
                    Owner::Nobody(..) if key.name.contains("node-") => "gives way to `node.name`".into(),
                    Owner::Nobody(reason, _) => format!("is dropped, because {reason}"),
                    _ => continue,
                },
            };
            import.leave(file.path.display(), format_args!("{} {why}", shown_name(name)));
        }
    }
    for (name, (_, path)) in &setup.launch.variables {
        if key_of_variable(name).is_some() {
            import.leave(
                path.display(),
                format_args!("{name} stays, and applies if the spec loses that setting"),
            );
        }
    }
    let arguments = joined(setup.launch.arguments.names(), ", ");
    if !arguments.is_empty() {
        let why = format!("the arguments in ExecStart stay, and come on top of the spec: {arguments}");
        import.leave(setup.launch.arguments.path.display(), why);
    }
}

/// A key that RKE2 does not know may be part of a secret that lacks its quotes.
fn shown_name(name: &str) -> String {
    let is_word = name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphabetic() || "-_36".contains(c));
    if is_word { format!("`{name}`") } else { "a key that is not shown".into() }
}

/// What RKE2 could not start with, and what would reach the spec as another value.
pub fn unusable_values(setup: &Setup) -> Vec<Finding> {
    let fix = "correct it, then try again";
    let mut found = Vec::new();
    let mut seen = Vec::new();
    for file in setup.files().rev() {
        let mut refuse =
            |message: String| found.push(IMPORT.found(message, fix).in_file(file.path.display()));
        if file.keys.is_none() {
            refuse("is not a YAML map, so RKE2 would not start".into());
        }
        for (key, node) in file.entries().filter_map(|(name, node)| Some((keys::find(name)?, node))) {
            let is_usable = match (key.kind, node.go_texts().pop()) {
                _ if node.items().iter().any(|item| item.style().is_none()) => false,
                (ValueKind::Flag, text) => text.is_some_and(|text| {
                    ["1", "0", "t", "f", "true", "false"].contains(&text.to_lowercase().as_str())
                }),
                (ValueKind::Number, text) => text.is_some_and(|text| text.parse::<i32>().is_ok()),
                _ => true,
            };
            let counts = !seen.contains(&key) && (setup.role == Role::Server || !key.servers_only);
            if counts && !is_usable && key.refusal().is_none() {
                refuse(format!("RKE2 cannot use the value of `{key}` on line {}", node.at.line));
            }
            seen.push(key);
        }
    }
    for key in [key!("token-file"), key!("agent-token-file")] {
        found.extend(setup.settings.text(key).map(|path| {
            IMPORT
                .found(format!("is missing or empty, and RKE2 reads its `{key}` from it"), "put it back")
                .in_file(path)
        }));
    }
    found
}
