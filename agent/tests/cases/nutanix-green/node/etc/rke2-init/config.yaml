# A server on Nutanix that replaces an older one, and so only ever joins.
role: server
provider: none
cluster:
  endpoint: kube-api.example.com
  token: example-token-3
rke2:
  node-label: [example.com/generation=green]
