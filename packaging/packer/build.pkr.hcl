# The provisioning steps. Choose a source with -only, or add one of your own to the list.

variable "rke2_version" {
  type        = string
  description = "The RKE2 release, such as v1.35.7+rke2r1."
}

variable "rke2_images" {
  type        = list(string)
  default     = ["core", "canal", "vsphere"]
  description = "Image archives to preload, by the NAME in rke2-images-NAME."
}

variable "rke2_url" {
  type        = string
  default     = "https://github.com/rancher/rke2/releases/download"
  description = "Where RKE2's releases are."
}

variable "rke2_sums_sha256" {
  type        = string
  default     = ""
  description = "The SHA-256 of the release's checksum list, to pin that too."
}

variable "air_gap" {
  type        = bool
  default     = false
  description = "Take RKE2 from the rke2 folder inside `files`, and download nothing."
}

variable "files" {
  type        = string
  default     = "dist"
  description = "The folder with rke2-init's packages and SHA256SUMS, and perhaps site, images and rke2 folders."
}

variable "ssh_private_key_file" {
  type        = string
  description = "The key that Packer logs in with, with its .pub file beside it. The template no longer accepts it."
}

locals {
  upload = "/var/tmp/rke2-init-build"
  settings = {
    RKE2_VERSION     = var.rke2_version
    RKE2_IMAGES      = join(" ", var.rke2_images)
    RKE2_SOURCE      = var.air_gap ? "/var/tmp/rke2-init-build/files/rke2" : var.rke2_url
    RKE2_SUMS_SHA256 = var.rke2_sums_sha256
  }
}

build {
  sources = ["source.vsphere-iso.ubuntu", "source.null.ssh"]

  provisioner "shell" {
    inline = ["rm -rf ${local.upload}", "mkdir -m 700 ${local.upload} ${local.upload}/files"]
  }

  provisioner "file" {
    sources     = ["${path.root}/provision.sh", "${path.root}/install-rke2.sh"]
    destination = "${local.upload}/"
  }

  provisioner "file" {
    source      = "${var.files}/"
    destination = "${local.upload}/files"
  }

  provisioner "file" {
    source      = "${var.ssh_private_key_file}.pub"
    destination = "${local.upload}/files/build-key.pub"
  }

  # One step, because a sealed machine has no host key to accept a new connection with.
  provisioner "shell" {
    environment_vars = [for name, value in local.settings : "${name}=${value}"]
    execute_command  = "$([ $(id -u) = 0 ] || echo sudo) env {{ .Vars }} sh -e {{ .Path }}"
    inline = [
      "bash ${local.upload}/provision.sh ${local.upload}/files",
      "rm -rf ${local.upload}",
      "sync",
    ]
  }
}
