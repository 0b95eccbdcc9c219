"""The Packer template, the OpenTofu example the release workflow and the docs' examples, each judged by its own tool."""

import base64
import gzip
import json
import re
import shutil

import pytest
import yaml

from lab.base import CACHE, REPO, binary, rounds, run
from lab.marks import long
from lab.pack import OFFLINE, PACKER, RKE2_VERSION, TOOLS, make_key, packer
from lab.rendered import Rendered
from lab.vcsim import certificate

TERRAFORM = REPO / "cloud-init/terraform"


def assert_cloud_init_accepts(file):
    rootfs = CACHE / "debian/rootfs"
    env = {"PYTHONPATH": str(rootfs / "usr/lib/python3/dist-packages"), "PYTHONDONTWRITEBYTECODE": "1"}
    done = run("/usr/bin/python3", rootfs / "usr/bin/cloud-init", "schema", "--config-file", file, env=env)
    assert "Valid" in done.stdout


def assert_no_warning(*arguments, stdin=""):
    """Except that an example's token must be replaced."""
    findings = json.loads(run(binary(), "validate", "--json", *arguments, stdin=stdin).stdout)["findings"]
    assert [finding for finding in findings if finding["id"] != "spec.weak-token"] == []


def test_actionlint_accepts_the_release_workflow():
    assert run(TOOLS / "actionlint", REPO / ".github/workflows/release.yaml").stdout == ""


def validate_vsphere(tmp_path, **changes):
    (tmp_path / "dist").mkdir()
    variables = {
        "rke2_version": RKE2_VERSION,
        "ssh_private_key_file": make_key(tmp_path),
        "vcenter_server": "127.0.0.1",
        "vcenter_username": "packer",
        "vcenter_password": "example-password",
        "cluster": "Cluster-A",
        "iso_url": tmp_path / "ubuntu.iso",
        "iso_checksum": "sha256:" + "0" * 64,
    }
    return packer(tmp_path, "validate", "-only=vsphere-iso.ubuntu", check=False, **variables | changes)


def test_packer_validates_the_vsphere_template(tmp_path):
    done = validate_vsphere(tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"vcenter_server": ""}, "'vcenter_server' is required"), ({"hardware_version": 14}, "version 15 or later")],
)
def test_packer_refuses_bad_settings(tmp_path, changes, cause):
    done = validate_vsphere(tmp_path, **changes)
    assert done.returncode == 1
    assert cause in done.stdout + done.stderr


def test_current_packer_reads_the_whole_template():
    assert "passed" in run(TOOLS / "packer", "validate", "-syntax-only", PACKER, env=OFFLINE).stdout
    assert '"github.com/vmware/vsphere"' in (PACKER / "plugins.pkr.hcl").read_text()
    run(TOOLS / "packer", "fmt", "-check", PACKER, env=OFFLINE)


def tofu(scratch, *arguments, check=True):
    shutil.copytree(TERRAFORM, scratch, dirs_exist_ok=True)
    return run(TOOLS / "tofu", *arguments, cwd=scratch, env=OFFLINE, check=check)


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("tofu")
    tofu(scratch, "fmt", "-check")
    metadata = '-var=metadata={blue-cp-1={network={version=2},redact=["vendordata"]}}'
    tofu(scratch, "apply", "-auto-approve", "-var-file=example.tfvars", metadata)
    return {name: output["value"] for name, output in json.loads(tofu(scratch, "output", "-json").stdout).items()}


@pytest.fixture
def user_data(outputs):
    return outputs["user_data"]


def test_the_module_the_examples_and_the_template_keep_secrets_out_of_guestinfo(outputs):
    metadata = {name: json.loads(keys["guestinfo.metadata"]) for name, keys in outputs["guestinfo"].items()}
    for name, text in outputs["user_data"].items():
        assert gzip.decompress(base64.b64decode(outputs["guestinfo"][name]["guestinfo.userdata"])).decode() == text
        assert (metadata[name]["redact"][0], metadata[name]["local-hostname"]) == ("userdata", name)
    assert (metadata["blue-cp-1"]["network"], metadata["blue-cp-1"]["redact"][1:]) == ({"version": 2}, ["vendordata"])
    assert yaml.safe_load((REPO / "cloud-init/meta-data.yaml").read_text())["redact"] == ["userdata"]
    assert "\nredact: [userdata]" in (REPO / "docs/getting-started.md").read_text()
    assert '"guest_rpc.rpci.auth.cmd.info-get" = "TRUE"' in (PACKER / "vsphere.pkr.hcl").read_text()


@pytest.mark.parametrize("name", ["first-server", *long("joining-server", "control-host", "worker")])
def test_cloud_init_accepts_the_example(name):
    assert_cloud_init_accepts(REPO / f"cloud-init/{name}.yaml")


def spec_in(text):
    return yaml.safe_load(yaml.safe_load(text)["write_files"][0]["content"])


def test_every_rendered_user_data_is_valid(user_data, tmp_path):
    assert len(user_data) == 10
    for name, text in user_data.items():
        (tmp_path / name).write_text(text)
        assert yaml.safe_load(text)["hostname"] == name
        assert_no_warning("--user-data", tmp_path / name)
    for name in ("blue-cp-1", "green-cp-2", "green-worker-1")[: rounds(1, 3)]:
        assert_cloud_init_accepts(tmp_path / name)


def test_one_node_may_create_the_cluster_and_only_servers_hold_the_servers_secrets(user_data):
    specs = {name: spec_in(text) for name, text in user_data.items()}
    assert [name for name, spec in specs.items() if "first-server" in spec["cluster"]] == ["blue-cp-1"]
    assert specs["green-cp-1"]["vsphere"]["vcenters"][1]["password"] == "example: #password <b>"
    for name, text in user_data.items():
        assert ("example-token" in text) == ("password" in text) == (specs[name]["role"] == "server")


def test_a_first_server_that_is_no_server_is_refused(tmp_path):
    done = tofu(tmp_path, "plan", "-var-file=example.tfvars", "-var=first_server=cp-1", check=False)
    assert done.returncode == 1
    assert "must be a server's full name" in done.stderr


def rendered_with(scratch, **variables):
    """Each node's merged files, as `apply` writes them from the module's user-data."""
    servers = {"cp-1": {"address": "192.0.2.11"}, "cp-2": {"address": "192.0.2.12"}}
    sets = {"a": {"servers": servers, "workers": {"w-1": {}}}}
    common = {
        "sets": sets,
        "first_server": "a-cp-1",
        "token": "made-up-5f1c9e2b7d",
        "agent_token": "made-up-8a3d6c0e4f",
    }
    (scratch / "case.tfvars.json").write_text(json.dumps(common | variables))
    tofu(scratch, "apply", "-auto-approve", "-var-file=case.tfvars.json")
    nodes = {}
    for name, text in json.loads(tofu(scratch, "output", "-json", "user_data").stdout).items():
        files = {file["path"]: file["content"] for file in yaml.safe_load(text)["write_files"]}
        assert ["role" in yaml.safe_load(content) for content in files.values()].index(True) == len(files) - 1
        files |= {"/etc/rke2-init/config.yaml": "", "/etc/hostname": name}
        nodes[name] = Rendered(scratch / name, sample="single-vcenter", files=files)
    return nodes


def test_the_module_needs_neither_vsphere_nor_a_vip_and_passes_any_spec_through(tmp_path):
    nodes = rendered_with(
        tmp_path,
        cloud_provider="none",
        spec={"rke2": {"node-label+": ["site=a"], "kubelet-arg": ["max-pods=200"]}},
        server_spec={"rke2": {"cni": "cilium"}, "charts": {"rke2-cilium": {"note": "two\nlines\n"}}},
        worker_spec={"rke2": {"node-taint": ["work=only:NoSchedule"]}},
        node_specs={"a-cp-2": {"rke2": {"kubelet-arg": ["max-pods=50"]}}},
    )
    first, second, worker = (nodes[name].config for name in ("a-cp-1", "a-cp-2", "a-w-1"))
    assert "server" not in first and second["server"] == worker["server"] == "https://192.0.2.11:9345"
    assert [each["kubelet-arg"] for each in (first, second)] == [["max-pods=200"], ["max-pods=50"]]
    assert worker["node-label"] == ["example.com/generation=a", "site=a"]
    assert "node-taint" in worker and "node-taint" not in first and "cloud-provider-name" not in first
    assert [each["kind"] for each in nodes["a-cp-1"].objects] == ["HelmChartConfig"]
    assert yaml.safe_load(nodes["a-cp-1"].values("rke2-cilium"))["note"] == "two\nlines\n"


def test_the_module_takes_a_vcenters_ca(tmp_path):
    pem = certificate(tmp_path, "ca").pem.read_text()
    vcenter = {"host": "vc.example.com", "datacenters": ["DC"], "username": "k8s@vsphere.local", "password": "made-up"}
    changes = {"vcenters": [vcenter | {"ca": pem}], "cluster_id": "a-7f3a", "topology": None}
    server = rendered_with(tmp_path, endpoint="kube.example.com", **changes)["a-cp-2"]
    assert server.config["server"] == "https://kube.example.com:9345"
    assert server.find("ConfigMap", "rke2-init-cpi-config")["data"]["ca-1.pem"] == pem


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPO / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


def assert_valid_spec(text):
    assert_no_warning("--config", "-", stdin=text)


def test_the_guides_user_data_and_worker_spec_are_valid(tmp_path):
    servers, worker = blocks("getting-started.md", "yaml")
    (tmp_path / "user-data").write_text(servers)
    assert_cloud_init_accepts(tmp_path / "user-data")
    assert_no_warning("--user-data", tmp_path / "user-data")
    assert_valid_spec(worker)


def test_packer_accepts_the_guides_variables(tmp_path):
    (settings,) = blocks("getting-started.md", "hcl")
    variables = dict(re.findall(r'^(\w+) += "(.*)"$', settings, re.MULTILINE))
    # Packer would fetch the checksum, and the key is the test's own.
    for name in ("vcenter_server", "iso_url", "iso_checksum", "ssh_private_key_file"):
        del variables[name]
    done = validate_vsphere(tmp_path, **variables)
    assert done.returncode == 0, done.stdout + done.stderr


def test_ignition_and_combustion_deliver_the_same_valid_spec(tmp_path):
    (butane,) = blocks("templates.md", "yaml")
    (script,) = [block for block in blocks("templates.md", "sh") if block.startswith("#!")]
    (tmp_path / "etc").mkdir()
    run("bash", stdin=script.replace("/etc/", "etc/"), cwd=tmp_path)
    for file in yaml.safe_load(butane)["storage"]["files"]:
        assert (tmp_path / file["path"][1:]).read_text().strip() == file["contents"]["inline"].strip()
    assert_valid_spec((tmp_path / "etc/rke2-init/conf.d/50-node.yaml").read_text())
