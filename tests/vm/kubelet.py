"""A real kubelet in the test machine, reporting to the API server on the host."""

import base64
import hashlib
import io
import json
import tarfile

from tests.harness.kubernetes import program, shared_cluster
from tests.harness.processes import BIN, eventually

NAME = "testnode"
CONFIG = "/etc/kubelet/config.json"
IMAGE = "localhost/hog:1"
PODS = "/api/v1/namespaces/default/pods"
FILES = {
    "/etc/containerd/config.toml": f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = true }}
""",
    "/etc/cni/net.d/00-loopback.conf": '{"cniVersion": "0.3.1", "name": "lo", "type": "loopback"}',
    "/etc/systemd/system/kubelet.service": f"""[Service]
ExecStart=/usr/local/bin/kubelet --config {CONFIG} --kubeconfig /etc/kubelet/kubeconfig
""",
}


def tar(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def hog_image():
    layer = tar({"hog": (BIN / "hog").read_bytes()})
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": ["/hog"]},
        "rootfs": layers,
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    texts = {"config.json": json.dumps(config), "manifest.json": json.dumps(manifest)}
    return tar({"layer.tar": layer} | {name: text.encode() for name, text in texts.items()})


class Kubelet:
    def __init__(self, node):
        self.node, self.cluster = node, shared_cluster()
        if not node.exists("/usr/local/bin/kubelet"):
            node.upload(program("kubelet"), "/usr/local/bin/kubelet")
        node.share_port(self.cluster.port)
        authority = base64.b64encode(self.cluster.authority.read_bytes()).decode()
        cluster = {"certificate-authority": "", "certificate-authority-data": authority}
        for path, user in (
            ("kubelet/kubeconfig", "admin"),
            ("allot/beside", "beside"),
            ("allot/own", "own"),
        ):
            node.write(
                f"/etc/{path}", self.cluster.kubeconfig({"token": f"{user}-s3cret"}, **cluster)
            )
        for path, text in FILES.items():
            node.write(path, text)
        node.shell("systemctl daemon-reload; systemctl start containerd")

    def configure(self, **settings):
        needed = {
            "cgroupDriver": "systemd",
            "resolvConf": "",
            "makeIPTablesUtilChains": False,
            "address": "127.0.0.1",
        }
        kind = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
        self.node.write(CONFIG, json.dumps(kind | needed | settings))

    def start(self, **settings):
        self.configure(**settings)
        self.node.shell("systemctl restart kubelet")
        return eventually(lambda: self.cluster.allocatable(NAME), 180, every=0.5)

    def stop(self):
        self.node.shell("systemctl stop kubelet containerd kubepods.slice")
        self.cluster.call("DELETE", f"/api/v1/nodes/{NAME}")

    def load_image(self):
        (self.node.folder / "image.tar").write_bytes(hog_image())
        self.node.upload(self.node.folder / "image.tar", "/root/image.tar")
        self.node.shell("ctr -n k8s.io images import /root/image.tar")

    def run_pod(self, name, hog, request):
        container = {"name": "hog", "image": IMAGE, "imagePullPolicy": "Never", "args": hog.split()}
        container["resources"] = {"requests": {"memory": request}}
        container["volumeMounts"] = [{"name": "mix", "mountPath": "/run/mix"}]
        spec = {
            "volumes": [
                {"name": "mix", "hostPath": {"path": "/run/mix", "type": "DirectoryOrCreate"}}
            ],
            "nodeName": NAME,
            "hostNetwork": True,
            "restartPolicy": "Never",
            "containers": [container],
        }
        spec |= {
            "dnsPolicy": "Default",
            "terminationGracePeriodSeconds": 1,
            "enableServiceLinks": False,
        }
        assert self.cluster.call("POST", PODS, {"metadata": {"name": name}, "spec": spec})

    def pod_status(self, name):
        return self.cluster.call("GET", f"{PODS}/{name}")["status"]
