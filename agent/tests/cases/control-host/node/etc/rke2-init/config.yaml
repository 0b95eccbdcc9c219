# A server on bare metal, in a cluster whose workers are VMware VMs. Every secret is made up.
role: server
provider: vsphere
cluster:
  endpoint: kube.example.com
  first-server: cp-1
  token: example-token
node:
  ip: 192.0.2.21
  vm-uuid: 0b7e6d52-91c4-4f3a-8a15-6c2d9e47f801
vsphere:
  cluster-id: mixed-42d1
  mixed-hosts: true
  vcenters:
    - {host: vc.example.com, datacenters: DC1, username: k8s@vsphere.local, password: example-password, insecure: true}
rke2:
  node-taint: CriticalAddonsOnly=true:NoExecute
manifests:
  team-namespace: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: team
