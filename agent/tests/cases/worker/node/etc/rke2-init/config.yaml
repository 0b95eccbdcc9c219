# The site's part, from the template.
provider: vsphere
cluster:
  endpoint: kube.example.com
  node-cidr: 192.0.2.0/24
proxy:
  https: http://proxy.example.com:3128
  no-proxy: .example.com
rke2:
  profile: cis
  node-label: example.com/site=north
registries:
  mirrors:
    docker.io:
      endpoint: https://mirror.example.com
      rewrite: {"^library/(.*)": "hub/$1"}
