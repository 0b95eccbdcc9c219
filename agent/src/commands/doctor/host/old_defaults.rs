//! The defaults that a node was spared because it had started already, each with the key that opts in.

use crate::finding::Finding;
use crate::finding::catalog::host::OLD_DEFAULT;
use crate::node::decide::Decision;
use crate::node::host::selinux::Selinux;
use crate::node::observe::Facts;
use crate::rke2::CIS_EXEMPT_NAMESPACES;
use crate::spec::Spec;
use crate::state::Defaults;

pub fn find(spec: &Spec, facts: &Facts, decision: &Decision) -> Vec<Finding> {
    let mut found = Vec::new();
    if !decision.selinux && facts.host.selinux == Selinux::WithPolicy && facts.leaves_selinux_open(spec) {
        let fix = "set `rke2.selinux: true`, then drain and reboot the node";
        found.push(OLD_DEFAULT.found("SELinux is on, and containerd does not confine pods with it", fix));
    }
    let [operator, _] = CIS_EXEMPT_NAMESPACES;
    if let Some(security) = &spec.pod_security
        && decision.defaults < Defaults::V2
        && spec.is_server()
        && facts.effective(spec).is_cis()
        && !security.exempt_namespaces.iter().any(|name| name.0 == operator)
    {
        let message =
            format!("{operator} is not exempt from Pod Security, as it is under RKE2's own CIS settings");
        found.push(OLD_DEFAULT.found(message, "add it to `pod-security.exempt-namespaces`"));
    }
    found
}
