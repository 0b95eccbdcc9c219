# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.
apiVersion: "v1"
kind: "Secret"
metadata:
  name: "rke2-init-cpi-credentials"
  namespace: "kube-system"
data:
  vc.example.com.username: "azhzQHZzcGhlcmUubG9jYWw="
  vc.example.com.password: "ZXhhbXBsZS1wYXNzd29yZA=="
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
    vcenter:
      vc.example.com:
        server: "vc.example.com"
        port: 443
        datacenters:
        - "DC1"
        insecureFlag: true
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
    cloudControllerManager:
      tolerations:
      - operator: "Exists"
