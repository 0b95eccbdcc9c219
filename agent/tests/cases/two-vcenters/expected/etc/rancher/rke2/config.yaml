# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.
token: "example-token-2"
agent-token: "example-agent-token"
node-name: "cp-1"
cloud-provider-name: "rancher-vsphere"
cluster-cidr:
- "10.80.0.0/16"
cni:
- "calico"
etcd-expose-metrics: true
etcd-s3: true
etcd-s3-access-key: "example-access-key"
etcd-s3-bucket: "backups"
etcd-s3-endpoint: "s3.example.com"
etcd-s3-secret-key: "example-secret-key"
etcd-snapshot-retention: 24
etcd-snapshot-schedule-cron: "0 */3 * * *"
ingress-controller:
- "none"
profile: "cis"
service-cidr:
- "10.90.0.0/16"
tls-san:
- "kube.example.com"
- "192.0.2.254"
node-label:
- "rke2-init/platform=vsphere"
disable-cloud-controller: true
pod-security-admission-config-file: "/etc/rancher/rke2/rke2-init-pod-security.yaml"
