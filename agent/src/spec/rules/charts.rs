//! `charts:`, `manifests:` and `pod-security:`.

use std::collections::HashMap;

use serde_json::Value;

use crate::finding::Finding;
use crate::finding::catalog::spec::{
    CHART_SECRET, CLOUD_CONTROLLER, MANIFEST, NO_EFFECT, OWN_SECRET, OWNED_KEY, TOLERATIONS, VALUE,
};
use crate::rke2::charts::{CALICO_CHART, COREDNS_CHART, CPI_CHART, CSI_CHART};
use crate::rke2::{Cni, key};
use crate::spec::{ChartValues, Provider, Spec, is_dns_label};
use crate::util::secret::Secret;

pub fn check(spec: &Spec, secrets: &[&Secret], found: &mut Vec<Finding>) {
    let names = spec
        .charts
        .keys()
        .map(|name| ("charts", name))
        .chain(spec.manifests.keys().map(|name| ("manifests", name)));
    for (section, name) in names.filter(|(_, name)| !is_dns_label(name)) {
        let fix = "use up to 63 lower-case letters, digits and `-`, with no `.yaml`";
        found.push(
            MANIFEST.found("RKE2 cannot make an AddOn of this name", fix).at(format!("{section}.{name}")),
        );
    }
    for (name, values) in &spec.charts {
        found.extend(
            chart_fault(spec, name, values, secrets).map(|finding| finding.at(format!("charts.{name}"))),
        );
    }
    one_config_per_chart(spec, found);
    let installs_something =
        spec.objects().any(|object| matches!(object.kind.as_str(), "HelmChart" | "Deployment" | "DaemonSet"));
    // RKE2 brings the controller of a provider that it is given by name.
    let has_bundled = spec.rke2.has(key!("cloud-provider-name")) || !spec.disables_cloud_controller();
    if spec.provider == Provider::External && !installs_something && !has_bundled {
        let message =
            "with `provider: external` nodes stay tainted, and nothing here installs a cloud controller";
        found.push(
            CLOUD_CONTROLLER.found(message, "add its manifest, or use `provider: none`").at("manifests"),
        );
    }
    if spec
        .pod_security
        .iter()
        .flat_map(|security| &security.exempt_namespaces)
        .any(|name| !is_dns_label(&name.0))
    {
        let finding =
            VALUE.found("the API server would not start: a namespace's name is invalid", "correct it");
        found.push(finding.at("pod-security.exempt-namespaces"));
    }
}

fn chart_fault(spec: &Spec, name: &str, values: &ChartValues, secrets: &[&Secret]) -> Option<Finding> {
    let vcenter =
        values.0.get("vCenter").filter(|vcenter| matches!(name, CPI_CHART | CSI_CHART) && !vcenter.is_null());
    if vcenter.is_some_and(|vcenter| spec.vsphere.is_some() && !only_names_objects(vcenter)) {
        return Some(
            OWNED_KEY.found("rke2-init sets the `vCenter` values", "describe the vCenters under `vsphere:`"),
        );
    }
    if values.0.values().any(|value| holds_secret(value, secrets)) {
        let message = "holds one of the spec's secrets, and every node can read chart values";
        return Some(
            CHART_SECRET.found(message, "put it in a Secret under `manifests:`, and name that Secret here"),
        );
    }
    if vcenter.is_some() && spec.vsphere.is_some() {
        let message = "points the driver at another config than the one that `vsphere:` describes";
        return Some(OWN_SECRET.found(message, "keep that object in step with `vsphere:` yourself"));
    }
    let cni = spec.rke2.cni().unwrap_or(Cni::Canal);
    let is_installed = match name {
        CPI_CHART => spec.provider == Provider::Vsphere,
        CSI_CHART => {
            spec.provider == Provider::Vsphere
                && spec.vsphere.as_ref().is_none_or(|vsphere| vsphere.csi.enabled)
        }
        "rke2-canal" | "rke2-calico" | "rke2-cilium" | "rke2-flannel" => name == cni.chart(),
        _ => true,
    };
    (!is_installed).then(|| {
        NO_EFFECT.found("this cluster does not install that chart", "remove its values, or select it")
    })
}

fn only_names_objects(vcenter: &Value) -> bool {
    let is_reference = |(key, value): (&String, &Value)| {
        matches!(key.as_str(), "configSecret" | "credentialsSecret" | "cloudConfig")
            && value.as_object().is_some_and(|map| map.keys().all(|key| key == "name" || key == "generate"))
    };
    vcenter.as_object().is_some_and(|map| map.iter().all(is_reference))
}

fn holds_secret(value: &Value, secrets: &[&Secret]) -> bool {
    match value {
        // A short secret could be part of any word.
        Value::String(text) => {
            secrets.iter().any(|secret| secret.expose().len() >= 8 && text.contains(secret.expose()))
        }
        Value::Array(items) => items.iter().any(|item| holds_secret(item, secrets)),
        Value::Object(map) => map.values().any(|item| holds_secret(item, secrets)),
        _ => false,
    }
}

fn one_config_per_chart(spec: &Spec, found: &mut Vec<Finding>) {
    const OURS: &str = "rke2-init";
    let ours = crate::spec::configured_charts(spec);
    let mut owners: HashMap<&str, String> = ours.iter().map(|chart| (chart.as_str(), OURS.into())).collect();
    for (name, manifest) in &spec.manifests {
        for chart in manifest.objects.iter().filter_map(|object| object.configured_chart()) {
            if let Some(owner) = owners.insert(chart, format!("the manifest {name}")) {
                let message =
                    format!("a chart has one HelmChartConfig, and {owner} already writes that of {chart}");
                let fix = format!("move the values to `charts.{chart}`");
                let has_only_tolerations = owner == OURS
                    && [COREDNS_CHART, CALICO_CHART].contains(&chart)
                    && !spec.charts.contains_key(chart);
                let finding = if has_only_tolerations {
                    let other =
                        ", or add `spec.tolerations` to `ignore-checks` and set the tolerations yourself";
                    TOLERATIONS.found(message, fix + other)
                } else {
                    MANIFEST.found(message, fix)
                };
                found.push(finding.at(format!("manifests.{name}")));
            }
        }
    }
}
