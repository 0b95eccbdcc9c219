//! How to recognise kube-vip among Kubernetes objects.

use std::net::IpAddr;

use serde_json::Value;

pub fn is_kube_vip(object: &Value) -> bool {
    let images = containers(object).map(|container| &container["image"]);
    let names = images.chain([&object["spec"]["chart"]]).filter_map(Value::as_str);
    names
        .filter_map(|name| name.rsplit('/').next()?.split([':', '@']).next())
        .any(|name| matches!(name, "kube-vip" | "kube-vip-iptables") || name.ends_with("-kube-vip"))
}

/// The address that this kube-vip holds.
pub fn vip_address(kube_vip: &Value) -> Option<IpAddr> {
    let variables = containers(kube_vip).filter_map(|container| container["env"].as_array()).flatten();
    let addresses =
        variables.filter(|variable| variable["name"] == "address" || variable["name"] == "vip_address");
    addresses.filter_map(|variable| variable["value"].as_str()).find_map(|address| address.parse().ok())
}

/// The containers of a Pod, or of a workload's pods.
fn containers(object: &Value) -> impl Iterator<Item = &Value> {
    let pod = object.pointer("/spec/template").unwrap_or(object);
    pod["spec"]["containers"].as_array().into_iter().flatten()
}
