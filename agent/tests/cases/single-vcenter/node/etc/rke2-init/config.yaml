# A lone dual-stack server on one vCenter. Every secret is made up.
role: server
provider: vsphere
cluster:
  first-server: rke2vm1
  token: example-token-1
vsphere:
  cluster-id: office-1
  vcenters:
    - host: vcenter.example.com
      datacenters: [vmware-dc]
      username: k8s@vsphere.local
      password: example-password
      thumbprint: "CA:97:81:12:CA:1B:BD:CA:FA:C2:31:B3:9A:23:DC:4D:A7:86:EF:F8:14:7C:4E:72:B9:80:77:85:AF:EE:48:BB"
rke2:
  cni: calico
  tls-san: [office.example.com]
  cluster-cidr: [10.128.0.0/14, "fd02::/48"]
  service-cidr: [172.30.0.0/16, "fd03::/112"]
