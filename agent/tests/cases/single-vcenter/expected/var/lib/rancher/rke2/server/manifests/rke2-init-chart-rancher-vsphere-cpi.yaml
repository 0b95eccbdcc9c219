# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.
apiVersion: "v1"
kind: "Secret"
metadata:
  name: "rke2-init-cpi-credentials"
  namespace: "kube-system"
data:
  vcenter.example.com.username: "azhzQHZzcGhlcmUubG9jYWw="
  vcenter.example.com.password: "ZXhhbXBsZS1wYXNzd29yZA=="
---
apiVersion: "v1"
kind: "ConfigMap"
metadata:
  name: "rke2-init-cpi-config"
  namespace: "kube-system"
data:
  vsphere.yaml: |
    global:
      secretName: "rke2-init-cpi-credentials"
      secretNamespace: "kube-system"
      insecureFlag: false
      ipFamily:
      - "ipv4"
      - "ipv6"
    vcenter:
      vcenter.example.com:
        server: "vcenter.example.com"
        port: 443
        datacenters:
        - "vmware-dc"
        thumbprint: "CA:97:81:12:CA:1B:BD:CA:FA:C2:31:B3:9A:23:DC:4D:A7:86:EF:F8:14:7C:4E:72:B9:80:77:85:AF:EE:48:BB"
---
apiVersion: "helm.cattle.io/v1"
kind: "HelmChartConfig"
metadata:
  name: "rancher-vsphere-cpi"
  namespace: "kube-system"
spec:
  valuesContent: |
    vCenter:
      credentialsSecret:
        generate: false
        name: "rke2-init-cpi-credentials"
      cloudConfig:
        generate: false
        name: "rke2-init-cpi-config"
    global:
      ipFamily: "ipv4,ipv6"
    cloudControllerManager:
      tolerations:
      - operator: "Exists"
