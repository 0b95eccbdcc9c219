# Written by rke2-init, which undoes edits. Change the spec in /etc/rke2-init instead.
apiVersion: v1
kind: Namespace
metadata:
  name: team
