variable "vip" {
  type        = string
  description = "A free address in node_cidr. Nodes and clients reach the servers through it."
}

variable "node_cidr" {
  type = string
}

variable "cluster_id" {
  type        = string
  description = "Unique among the clusters on these vCenters, and never changed."
}

variable "first_server" {
  type        = string
  default     = null
  description = "The node that may found the cluster. Remove it once the cluster exists."
}

variable "token" {
  type      = string
  sensitive = true
}

variable "agent_token" {
  type      = string
  sensitive = true
}

variable "vcenters" {
  sensitive = true
  type = list(object({
    host        = string
    datacenters = list(string)
    username    = string
    password    = string
    thumbprint  = string
  }))
}

variable "topology" {
  description = "The tag categories that name each vCenter's region and zones."
  type        = object({ region = string, zone = string })
  default     = { region = "k8s-region", zone = "k8s-zone" }
}

variable "sets" {
  description = "Nodes by set, such as blue and green, and by name. The node cp-1 of blue is called blue-cp-1."
  type = map(object({
    servers = map(object({ vcenter = string, address = string }))
    workers = map(object({ vcenter = string, address = optional(string) }))
  }))
}
