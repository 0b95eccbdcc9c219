//! `charts:`, from HelmChartConfigs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Concessions, Import, Part, manifests, vsphere};
use crate::finding::catalog::spec::TOLERATIONS;
use crate::node::observe::Setup;
use crate::node::observe::setup::is_named;
use crate::rke2::charts::{BUNDLED, CALICO_CHART, COREDNS_CHART, CPI_CHART, CSI_CHART};
use crate::rke2::{OWNER_ANNOTATION, Role, Settings, key};
use crate::state::MANIFEST_PREFIX;
use crate::util::json::merge;
use crate::util::yaml;

pub const CONFIG: &str = "HelmChartConfig";
const DEFAULT_POLICY: &str = "reinstall";

/// Returns the charts whose HelmChartConfig rke2-init will write. Any other stays part of its manifest.
pub fn carry(
    setup: &Setup,
    concessions: &Concessions,
    settings: &mut Settings,
    import: &mut Import,
) -> BTreeSet<String> {
    let mut charts = BTreeSet::new();
    if setup.role != Role::Server {
        return charts;
    }
    let provider = setup.settings.text(key!("cloud-provider-name"));
    if provider == Some("rancher-vsphere") {
        let parts = [Part::Vsphere, Part::Chart(CPI_CHART.into()), Part::Chart(CSI_CHART.into())];
        let allowed = parts.iter().try_for_each(|part| concessions.allows(part));
        match allowed.and_then(|()| vsphere::carry(setup, settings, &mut import.spec)) {
            Ok(drivers) => charts.extend(drivers),
            Err(why) => {
                import.leave("the vCenter settings", format_args!("{why}; the drivers stay as they are"))
            }
        }
    }
    // With a provider, rke2-init writes these two whether the spec names them or not.
    let implied = if provider.is_some() { &[COREDNS_CHART, CALICO_CHART][..] } else { &[] };
    let policy_of = |chart: &str| Some(chosen_policy(setup.object(CONFIG, chart)?).unwrap_or(DEFAULT_POLICY));
    let in_files = manifests::movable(setup, concessions).into_iter().flat_map(|(_, file)| &file.objects);
    let in_files = in_files.filter_map(|object| {
        object["metadata"]["name"].as_str().filter(|name| is_named(object, CONFIG, name))
    });
    let others =
        implied.iter().copied().chain(in_files).filter(|chart| ![CPI_CHART, CSI_CHART].contains(chart));
    let others = crate::util::distinct(others);
    let policy = charts.iter().map(String::as_str).chain(others.iter().copied()).find_map(policy_of);
    for chart in others {
        let Some(config) = setup.object(CONFIG, chart) else { continue };
        // The spec has one policy for all its charts, and no place for other fields.
        let mut fields = config["spec"].as_object().into_iter().flatten();
        let is_plain = fields.all(|(field, value)| {
            // The API server may fill in defaults.
            matches!(field.as_str(), "valuesContent" | "values" | "failurePolicy")
                || [Value::Null, json!(false), json!("auto"), json!([])].contains(value)
        }) && (policy_of(chart) == policy || implied.contains(&chart))
            && !setup.is_linked(CONFIG, chart)
            && concessions.allows(&Part::Chart(chart.into())).is_ok();
        if let (true, Some(values)) = (is_plain, values_of(config)) {
            import.spec.set(&["charts", chart], values);
            charts.insert(chart.into());
        } else if implied.contains(&chart) {
            import.leave(format_args!("the tolerations for {chart}"), "its HelmChartConfig stays as it is");
            import.waivers.push(TOLERATIONS.id.into());
        }
    }
    let mut configs = charts.iter().filter_map(|chart| setup.object(CONFIG, chart));
    if configs.any(|config| chosen_policy(config) == policy) {
        import.spec.set(&["chart-failure-policy"], policy);
    }
    charts
}

/// A server that was adopted earlier has published `retry` for a bundled chart without being asked.
fn chosen_policy(config: &Value) -> Option<&str> {
    let (metadata, policy) = (&config["metadata"], config["spec"]["failurePolicy"].as_str());
    let is_ours = metadata["annotations"][OWNER_ANNOTATION]
        .as_str()
        .is_some_and(|file| file.starts_with(MANIFEST_PREFIX));
    let is_bundled = BUNDLED.iter().any(|chart| metadata["name"] == *chart);
    if is_ours && is_bundled && policy == Some("retry") { None } else { policy }
}

/// A HelmChartConfig's own values, as Helm reads them.
pub fn values_of(config: &Value) -> Option<Value> {
    let mut values = parse_values(config["spec"]["valuesContent"].as_str().unwrap_or_default())?;
    merge(&mut values, config["spec"]["values"].clone());
    Some(values)
}

pub fn parse_values(text: &str) -> Option<Value> {
    let values = yaml::parse(text).ok()?.documents.first().map_or(json!({}), yaml::YamlNode::as_go_reads);
    values.is_object().then_some(values)
}
