# Any running machine that Packer can reach: a VM on Nutanix, Proxmox or libvirt, or an imported cloud image.

variable "ssh_host" {
  type    = string
  default = ""
}

variable "ssh_port" {
  type    = number
  default = 22
}

variable "ssh_username" {
  type        = string
  default     = "root"
  description = "Root, or an account that can use sudo without a password."
}

source "null" "ssh" {
  ssh_host             = var.ssh_host
  ssh_port             = var.ssh_port
  ssh_username         = var.ssh_username
  ssh_private_key_file = var.ssh_private_key_file
}
