//! The environment variables that stand in for keys which RKE2's config leaves out.

use super::keys::{self, Key};

/// Variables that are not named after their key.
const RENAMED: [(&str, &str); 10] = [
    ("RKE2_URL", "server"),
    ("RKE2_CONFIG_FILE", "config"),
    ("RKE2_CIS_PROFILE", "profile"),
    ("RKE2_KUBECONFIG_OUTPUT", "write-kubeconfig"),
    ("RKE2_KUBECONFIG_MODE", "write-kubeconfig-mode"),
    ("RKE2_KUBECONFIG_GROUP", "write-kubeconfig-group"),
    ("RKE2_KUBECONFIG_NAME", "write-kubeconfig-name"),
    ("AWS_ACCESS_KEY_ID", "etcd-s3-access-key"),
    ("AWS_SECRET_ACCESS_KEY", "etcd-s3-secret-key"),
    ("AWS_SESSION_TOKEN", "etcd-s3-session-token"),
];
const KEYS: &str = "agent-token agent-token-file audit-policy-file cluster-reset cni data-dir debug enable-servicelb \
                    ingress-controller kubelet-path lb-server-port node-name node-name-from-cloud-provider-metadata \
                    pod-security-admission-config-file prime resolv-conf selinux system-default-registry token token-file";
const PREFIXES: [&str; 3] = ["cloud-provider-", "control-plane-", "datastore-"];
const SUFFIXES: [&str; 3] = ["-image", "-extra-env", "-extra-mount"];

pub fn key_of_variable(variable: &str) -> Option<&'static Key> {
    if let Some((_, name)) = RENAMED.iter().find(|(renamed, _)| *renamed == variable) {
        return keys::find(name);
    }
    let name = variable.strip_prefix("RKE2_")?.to_lowercase().replace('_', "-");
    let is_read = KEYS.split_whitespace().any(|key| key == name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || (SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) && name != "helm-job-image");
    if is_read { keys::find(&name) } else { None }
}
