//! Spec, facts and decision to files. No I/O.

mod charts;
mod config;
mod cpi;
mod csi;
mod file;
mod host;
mod ini;
mod kube_vip;
mod pod_security;
mod proxy;
mod registries;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub use charts::{configured_charts, objects as chart_objects};
pub use config::{CONFIG_FILE, PLATFORM_LABEL, amend as amend_config};
pub use cpi::{CPI_CHART, cpi_families, family};
pub use csi::CSI_CHART;
pub use file::{File, Files, Kind};
pub use host::{SYSUSERS_FILE, needs_etcd_account, needs_sysctls, wants_vxlan_fix};

use crate::decide::Decision;
use crate::facts::Facts;
use crate::spec::Spec;
use crate::support::joined;
use crate::yaml;

pub const MANIFEST_PREFIX: &str = "rke2-init-";
pub const NAMESPACE: &str = "kube-system";
pub const HEADER: &str =
    "# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.\n";

pub fn render(spec: &Spec, facts: &Facts, decision: &Decision) -> anyhow::Result<Files> {
    let mut files = host::files(spec, facts);
    files.extend(proxy::file(spec, decision));
    files.extend(registries::file(spec)?);
    if spec.is_server() {
        files.extend(pod_security::file(spec)?);
        files.extend(manifests(spec)?);
    }
    // Last, so that a write which is cut short leaves no config that names a missing file.
    files.push(config::file(spec, decision)?);
    Ok(Files(files))
}

pub fn manifest_folder(data_dir: &Path) -> PathBuf {
    data_dir.join("server/manifests")
}

/// These take the spec alone, and only its cluster-wide part: every server must write the same bytes.
fn manifests(spec: &Spec) -> anyhow::Result<Vec<File>> {
    let path =
        |name: String| manifest_folder(spec.rke2.data_dir()).join(format!("{MANIFEST_PREFIX}{name}.yaml"));
    let mut files = Vec::new();
    for chart in configured_charts(spec) {
        files.push(yaml_file(
            path(format!("chart-{chart}")),
            Kind::Manifest,
            &charts::objects(spec, &chart)?,
        )?);
    }
    if let Some(vip) = &spec.cluster.vip {
        files.push(yaml_file(path("kube-vip".into()), Kind::Manifest, &kube_vip::objects(spec, vip))?);
    }
    for (name, manifest) in &spec.manifests {
        let text = format!("{HEADER}{}", manifest.text.expose());
        files.push(File { path: path(format!("manifest-{name}")), kind: Kind::UserManifest, text });
    }
    Ok(files)
}

fn yaml_file(path: impl Into<PathBuf>, kind: Kind, documents: &[Value]) -> anyhow::Result<File> {
    Ok(text_file(path, kind, &yaml::emit_all(documents)?))
}

fn text_file(path: impl Into<PathBuf>, kind: Kind, text: &str) -> File {
    File { path: path.into(), kind, text: format!("{HEADER}{text}") }
}

/// An object in RKE2's own namespace, with one field beside its metadata.
fn object(api_version: &str, kind: &str, name: &str, field: &str, content: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": NAMESPACE}, field: content})
}

/// Drops what is null or empty, which to RKE2 and the drivers is not the same as absent.
fn without_blanks(mut value: Value) -> Value {
    if let Value::Object(map) = &mut value {
        map.retain(|_, value| {
            !(value.is_null() || value == "" || *value == json!([]) || *value == json!({}))
        });
    }
    value
}
