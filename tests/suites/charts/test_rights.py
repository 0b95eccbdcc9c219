"""What a real API server lets the drivers' service accounts do, against what upstream's own manifests allow."""

import pytest
import yaml

from lab.kube import Cluster
from lab.rendered import Rendered, helm_template

CPI, CONTROLLER, NODE = "rancher-vsphere-cpi-cloud-controller-manager", "vsphere-csi-controller", "vsphere-csi-node"
READ = "get list watch"
VOLUME_INFO = {"cnsvolumeinfoes.cns.vmware.com": f"{READ} create delete"}
# The rights that CPI 1.35 and CSI 3.7 are shipped with.
UPSTREAM = {
    CPI: {
        "events": "create patch update",
        "nodes": f"{READ} create update patch delete",
        "nodes/status services/status": "patch",
        "services": "list watch patch update",
        "serviceaccounts endpoints leases.coordination.k8s.io": f"{READ} create update",
        "persistentvolumes": f"{READ} update",
        "secrets": READ,
    },
    CONTROLLER: VOLUME_INFO
    | {
        "nodes pods storageclasses.storage.k8s.io csinodes.storage.k8s.io": READ,
        "configmaps": f"{READ} create",
        "persistentvolumeclaims csinodetopologies.cns.vmware.com": f"{READ} update",
        "persistentvolumeclaims/status volumeattachments/status.storage.k8s.io": "patch",
        "persistentvolumes volumesnapshotcontents.snapshot.storage.k8s.io": f"{READ} create update patch delete",
        "events": f"{READ} create update patch",
        "leases.coordination.k8s.io cnsvspherevolumemigrations.cns.vmware.com": f"{READ} create update delete",
        "volumeattachments.storage.k8s.io": f"{READ} patch",
        "triggercsifullsyncs.cns.vmware.com": f"{READ} create update",
        "customresourcedefinitions.apiextensions.k8s.io": "get create update",
        "cnsvolumeoperationrequests.cns.vmware.com": "get list create update delete",
        "volumesnapshots.snapshot.storage.k8s.io": "get list",
        "volumesnapshotclasses.snapshot.storage.k8s.io": READ,
        "volumesnapshotcontents/status.snapshot.storage.k8s.io": "update patch",
    },
    NODE: {"csinodetopologies.cns.vmware.com": "get watch create patch", "nodes": "get", "configmaps": READ},
}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    """With one vCenter, so that the rights are there before a second one is added."""
    return Rendered(tmp_path_factory.mktemp("root"), sample="single-vcenter")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, ours):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        (role,) = (path for path in ours.manifests if path.name == "rke2-init-csi-role.yaml")
        cluster.kubectl("apply", "--validate=strict", f"--filename={role}")
        yield cluster


def denied(cluster, account, rights):
    def is_allowed(name, verb):
        path, _, group = name.partition(".")
        resource, _, subresource = path.partition("/")
        wanted = {"group": group, "resource": resource, "subresource": subresource, "verb": verb}
        user = f"system:serviceaccount:kube-system:{account}"
        review = {"spec": {"user": user, "resourceAttributes": wanted | {"namespace": "kube-system"}}}
        answer = cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        return answer["status"]["allowed"]

    pairs = ((name, verb) for names, verbs in rights.items() for name in names.split() for verb in verbs.split())
    return [f"{verb} {name}" for name, verb in pairs if not is_allowed(name, verb)]


def test_the_controller_alone_may_record_the_vcenter_of_each_volume(cluster):
    assert denied(cluster, CONTROLLER, VOLUME_INFO) == []
    assert len(denied(cluster, NODE, VOLUME_INFO)) == 5
    assert denied(cluster, CONTROLLER, {"secrets": "get"}) == ["get secrets"]


def test_the_charts_accounts_may_do_all_that_upstream_allows(cluster, ours):
    for chart in "rancher-vsphere-cpi", "rancher-vsphere-csi":
        objects = helm_template(chart, ours.values(chart))
        cluster.kubectl("apply", "--server-side", "--filename=-", stdin=yaml.safe_dump_all(objects))
    assert {account: denied(cluster, account, UPSTREAM[account]) for account in UPSTREAM} == {
        key: [] for key in UPSTREAM
    }
