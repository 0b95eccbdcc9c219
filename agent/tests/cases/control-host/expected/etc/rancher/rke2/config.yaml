# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.
server: "https://kube.example.com:9345"
token: "example-token"
node-name: "metal-1"
node-ip:
- "192.0.2.21"
cloud-provider-name: "rancher-vsphere"
node-taint:
- "CriticalAddonsOnly=true:NoExecute"
kubelet-arg:
- "cloud-provider="
tls-san:
- "kube.example.com"
disable-cloud-controller: true
