# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.
configs:
  registry-1.docker.io:
    auth:
      username: "puller"
      password: "example-registry-password"
