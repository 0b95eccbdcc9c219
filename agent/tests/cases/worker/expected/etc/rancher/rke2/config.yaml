# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.
server: "https://kube.example.com:9345"
token: "example-agent-token"
node-name: "worker-7.example.com"
cloud-provider-name: "rancher-vsphere"
node-label:
- "example.com/site=north"
- "example.com/pool=storage"
- "rke2-init/platform=vsphere"
profile: "cis"
kubelet-arg:
- "provider-id=vsphere://42a1b242-c3d4-e5f6-0011-223344556677"
