# Makes the user-data for every node. It needs no provider: pass the outputs to whatever creates the VMs.

terraform {
  required_version = ">= 1.3"
}

locals {
  nodes = merge([
    for set, members in var.sets : merge(
      { for name, node in members.servers : "${set}-${name}" => merge(node, { role = "server", set = set }) },
      { for name, node in members.workers : "${set}-${name}" => merge(node, { role = "agent", set = set }) },
    )
  ]...)
  servers = { for name, node in local.nodes : name => node if node.role == "server" }

  cluster = {
    endpoint    = var.vip
    node-cidr   = var.node_cidr
    agent-token = var.agent_token
  }

  common = { for name, node in local.nodes : name => {
    role     = node.role
    provider = "vsphere"
    cluster  = local.cluster
    rke2     = { node-label = ["example.com/generation=${node.set}"] }
  } }

  # Only servers get the server token and the vCenter accounts.
  server_specs = { for name, node in local.servers : name => merge(local.common[name], {
    cluster = merge(
      local.cluster,
      {
        token = var.token
        vip   = { address = var.vip }
        peers = [for other, server in local.servers : server.address if other != name]
      },
      { for key in ["first-server"] : key => name if name == var.first_server },
    )
    vsphere = { cluster-id = var.cluster_id, topology = var.topology, vcenters = var.vcenters }
  }) }

  specs = merge(local.common, local.server_specs)
}

output "nodes" {
  description = "Each node's role, set, vCenter and address, by name."
  value       = local.nodes

  precondition {
    condition     = var.first_server == null ? true : contains(keys(local.servers), var.first_server)
    error_message = "first_server must be a server's full name, such as blue-cp-1."
  }
}

output "user_data" {
  description = "Each node's cloud-config, by name."
  sensitive   = true
  value = {
    for name in keys(local.nodes) :
    name => templatefile("${path.module}/user-data.yaml.tftpl", { name = name, spec = local.specs[name] })
  }
}
