//! Whether the cluster holds the chart settings that this server renders.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::try_join_all;
use serde_json::Value;

use crate::clients::kubernetes::Api;
use crate::commands::doctor::outcome::{PassOrFinding, listed};
use crate::finding::catalog::cluster::CHART_VALUES;
use crate::node::render::chart_objects;
use crate::rke2::NAMESPACE;
use crate::spec::{Spec, configured_charts};
use crate::util::yaml;

pub async fn examine(api: &Api, spec: &Spec) -> Result<PassOrFinding> {
    let charts = configured_charts(spec);
    let objects =
        charts.iter().map(|chart| chart_objects(spec, chart, None)).collect::<Result<Vec<_>>>()?.concat();
    let differences = try_join_all(objects.iter().map(|ours| difference(api, ours))).await?;
    let differences: Vec<_> = differences.into_iter().flatten().collect();
    if differences.is_empty() {
        return Ok(Ok(format!("as rendered here, for {}", listed(charts))));
    }
    let fix =
        "give every server the same spec, then run `rke2-init apply` on one; on a lone server, restart RKE2";
    Ok(Err(CHART_VALUES.found(differences.join("; "), fix)))
}

/// It names keys and never values, which may be secret.
async fn difference(api: &Api, ours: &Value) -> Result<Option<String>> {
    let [kind, name] =
        [&ours["kind"], &ours["metadata"]["name"]].map(|text| text.as_str().unwrap_or_default());
    let (group, plural) = match kind {
        "HelmChartConfig" => ("apis/helm.cattle.io/v1", "helmchartconfigs"),
        "ConfigMap" => ("api/v1", "configmaps"),
        "Secret" => ("api/v1", "secrets"),
        _ => return Ok(None),
    };
    let Some(live) = api.get::<Value>(&format!("/{group}/namespaces/{NAMESPACE}/{plural}/{name}")).await?
    else {
        return Ok(Some(format!("{kind} {name} is missing")));
    };
    let (ours, mut live) = (content(ours), content(&live));
    // A key that has left `stringData` stays in the Secret, and does no harm.
    if let ("Secret", Some(live)) = (kind, live.as_object_mut()) {
        live.retain(|key, _| ours.get(key).is_some());
    }
    let keys = differing_keys(&ours, &live);
    Ok((!keys.is_empty()).then(|| format!("{kind} {name} differs in {}", listed(keys))))
}

/// What an object configures, as the API server stores it.
fn content(object: &Value) -> Value {
    if let Some(plain) = object["stringData"].as_object() {
        let encoded = |text: &Value| BASE64_STANDARD.encode(text.as_str().unwrap_or_default());
        return plain.iter().map(|(key, text)| (key, encoded(text))).collect();
    }
    let Some(values) = object["spec"]["valuesContent"].as_str() else { return object["data"].clone() };
    yaml::parse(values).unwrap_or_default().documents.first().map_or(Value::Null, yaml::YamlNode::to_json)
}

/// The deepest paths at which two maps differ.
fn differing_keys(ours: &Value, live: &Value) -> Vec<String> {
    let keys = [ours, live].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
    let keys: std::collections::BTreeSet<_> = keys.filter(|key| ours.get(key) != live.get(key)).collect();
    let paths = |key: &String| match (&ours[key], &live[key]) {
        (ours @ Value::Object(_), live @ Value::Object(_)) => {
            differing_keys(ours, live).into_iter().map(|inner| format!("{key}.{inner}")).collect()
        }
        _ => vec![key.clone()],
    };
    keys.into_iter().flat_map(paths).collect()
}
