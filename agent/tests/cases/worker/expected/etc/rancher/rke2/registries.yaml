# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.
mirrors:
  docker.io:
    endpoint:
    - "https://mirror.example.com"
    rewrite:
      ^library/(.*): "hub/$1"
