# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.
token: "example-token-1"
node-name: "rke2vm1"
cloud-provider-name: "rancher-vsphere"
cluster-cidr:
- "10.128.0.0/14"
- "fd02::/48"
cni:
- "calico"
service-cidr:
- "172.30.0.0/16"
- "fd03::/112"
tls-san:
- "office.example.com"
node-label:
- "rke2-init/platform=vsphere"
disable-cloud-controller: true
