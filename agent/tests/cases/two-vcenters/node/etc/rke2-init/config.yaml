# A server of a cluster over two vCenters, with zones, CIS, kube-vip and S3 snapshots. Every secret is made up.
role: server
provider: vsphere
cluster:
  endpoint: 192.0.2.254
  first-server: cp-1
  peers: [192.0.2.12, 192.0.2.13, 192.0.2.14, 192.0.2.15]
  node-cidr: 192.0.2.0/24
  token: example-token-2
  agent-token: example-agent-token
  vip: {address: 192.0.2.254, interface: eth0, services: true}
vsphere:
  cluster-id: prod-7f3a
  topology: {region: k8s-region, zone: k8s-zone}
  vcenters:
    - host: vc01.example.com
      datacenters: [DC01]
      username: k8s@vsphere.local
      password: example-password-a
      thumbprint: "CA:97:81:12:CA:1B:BD:CA:FA:C2:31:B3:9A:23:DC:4D:A7:86:EF:F8:14:7C:4E:72:B9:80:77:85:AF:EE:48:BB"
    - host: vc02.example.com
      datacenters: [DC02]
      username: CORP\k8s
      password: example-password-b
      thumbprint: "3E:23:E8:16:00:39:59:4A:33:89:4F:65:64:E1:B1:34:8B:BD:7A:00:88:D4:2C:4A:CB:73:EE:AE:D5:9C:00:9D"
rke2:
  cni: calico
  profile: cis
  tls-san: [kube.example.com]
  cluster-cidr: 10.80.0.0/16
  service-cidr: 10.90.0.0/16
  ingress-controller: none
  etcd-expose-metrics: true
  etcd-snapshot-retention: 24
  etcd-snapshot-schedule-cron: "0 */3 * * *"
  etcd-s3: true
  etcd-s3-endpoint: s3.example.com
  etcd-s3-bucket: backups
  etcd-s3-access-key: example-access-key
  etcd-s3-secret-key: example-secret-key
pod-security:
  enforce: privileged
  audit: restricted
  warn: restricted
  exempt-namespaces: [kube-system, calico-system, tigera-operator, cattle-system]
registries:
  configs:
    registry-1.docker.io:
      auth: {username: puller, password: example-registry-password}
charts:
  rke2-coredns:
    autoscaler: {min: 4}
  rke2-calico:
    installation:
      calicoNetwork:
        bgp: Enabled
        ipPools:
          - {cidr: 10.80.0.0/16, encapsulation: IPIP, natOutgoing: Enabled}
    felixConfiguration:
      featureDetectOverride: ChecksumOffloadBroken=false
