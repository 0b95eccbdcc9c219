# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.
apiVersion: "helm.cattle.io/v1"
kind: "HelmChartConfig"
metadata:
  name: "rke2-coredns"
  namespace: "kube-system"
spec:
  valuesContent: |
    tolerations:
    - key: "node-role.kubernetes.io/control-plane"
      operator: "Exists"
      effect: "NoSchedule"
    - key: "node-role.kubernetes.io/etcd"
      operator: "Exists"
      effect: "NoExecute"
    - key: "node.cloudprovider.kubernetes.io/uninitialized"
      operator: "Exists"
    autoscaler:
      tolerations:
      - key: "node-role.kubernetes.io/control-plane"
        operator: "Exists"
        effect: "NoSchedule"
      - key: "node-role.kubernetes.io/etcd"
        operator: "Exists"
        effect: "NoExecute"
      - key: "node.cloudprovider.kubernetes.io/uninitialized"
        operator: "Exists"
