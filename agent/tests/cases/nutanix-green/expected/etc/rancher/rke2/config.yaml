# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.
server: "https://kube-api.example.com:9345"
token: "example-token-3"
node-name: "green-1"
node-label:
- "example.com/generation=green"
tls-san:
- "kube-api.example.com"
