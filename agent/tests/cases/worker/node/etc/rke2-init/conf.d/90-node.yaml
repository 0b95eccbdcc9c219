# The node's part, from user-data.
role: agent
cluster:
  agent-token: {file: /etc/rke2-init/token}
rke2:
  node-label+: example.com/pool=storage
