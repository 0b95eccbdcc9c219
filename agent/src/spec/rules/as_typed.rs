//! Values that we read in one way, and RKE2 or Helm would read in another.

use crate::finding::Finding;
use crate::finding::catalog::spec::AMBIGUOUS;
use crate::spec::draft::place;
use crate::spec::{Host, decode::Word};
use crate::util::matches;
use crate::util::yaml::{Style, Value, YamlNode};

pub fn check(tree: &YamlNode) -> Vec<Finding> {
    let mut found = Vec::new();
    let endpoint = tree.get("cluster").and_then(|cluster| cluster.get("endpoint"));
    if let Some(node) = endpoint.filter(|node| node.text().is_some_and(is_url_without_port)) {
        let message = "is a URL without a port: rke2-init uses 9345, where RKE2 alone would use 443";
        found.push(place(AMBIGUOUS.found(message, "add `:9345` or `:443`").at("cluster.endpoint"), &node.at));
    }
    if let Some(charts) = tree.get("charts") {
        chart_values("charts", charts, &mut found);
    }
    found
}

fn is_url_without_port(text: &str) -> bool {
    text.trim()
        .to_lowercase()
        .strip_prefix("https://")
        .and_then(|host| Host::parse(host.trim_end_matches('/')))
        .is_some()
}

fn chart_values(key: &str, node: &YamlNode, found: &mut Vec<Finding>) {
    match &node.value {
        Value::Map(map) => {
            map.iter().for_each(|(name, node)| chart_values(&format!("{key}.{name}"), node, found))
        }
        Value::List(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| chart_values(&format!("{key}[{index}]"), item, found)),
        Value::Scalar(text, Style::Plain)
            if text.starts_with(|c: char| c.is_ascii_digit() || "+-.yYnN".contains(c))
                && crate::spec::values::chart_value(key, node).is_string()
                && matches(
                    r"^([yYnN]|[-+]?(0[xXoObB][\da-fA-F_]+|(\d[\d_]*(\.\d*)?|\.\d+)([eE][-+]?\d+)?))$",
                    text,
                ) =>
        {
            let message = "reaches the chart as text, where Helm alone would read a number or a boolean";
            let fix =
                "put it in quotes if it is text; otherwise write a plain decimal number, `true` or `false`";
            found.push(place(AMBIGUOUS.found(message, fix).at(key), &node.at));
        }
        Value::Scalar(..) => {}
    }
}
