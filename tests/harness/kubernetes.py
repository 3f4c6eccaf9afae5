"""A real etcd, kube-apiserver and kube-scheduler on loopback."""

import atexit
import functools
import json
import os
import shutil
import ssl
import subprocess
import tempfile
import time
import unittest
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.harness.processes import TOP, eventually, free_port

GROUPS = {"admin": "system:masters", "own": "allot:own-node", "beside": "allot:beside-kubelet"}


def program(name):
    path = shutil.which(name)
    if path:
        return path
    advice = f"{name} is not on PATH; install micromamba and run tests/run, which then fetches it"
    raise AssertionError(advice) if os.environ.get("CI") else unittest.SkipTest(advice)


def openssl(folder, words):
    subprocess.run(["openssl", *words.split()], cwd=folder, check=True, capture_output=True)


class Cluster:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="allot-cluster-"))
        self.processes = {}
        atexit.register(self.close)
        self.port, self.etcd = free_port(), f"http://127.0.0.1:{free_port()}"
        self.server = f"https://127.0.0.1:{self.port}"
        self.authority = self.folder / "certs/apiserver.crt"
        rows = [f'{name}-s3cret,{name},{name},"{group}"\n' for name, group in GROUPS.items()]
        (self.folder / "tokens.csv").write_text("".join(rows))
        openssl(self.folder, "genrsa -out sa.key 2048")
        new = "req -x509 -newkey rsa:2048 -nodes"
        openssl(self.folder, f"{new} -subj /CN=clients -keyout ca.key -out ca.crt")
        openssl(
            self.folder,
            f"{new} -subj /CN=n/O=allot:own-node -CA ca.crt -CAkey ca.key -keyout own.key -out own.crt",
        )
        self.start(
            "etcd",
            f"""--data-dir etcd --listen-client-urls {self.etcd} --advertise-client-urls {self.etcd}
            --listen-peer-urls http://127.0.0.1:{free_port()}""",
        )
        self.start_server()
        for name in "rbac-own-node", "rbac-beside-kubelet":
            for document in (TOP / f"packaging/{name}.yaml").read_text().split("\n---\n"):
                kind = document.split("\nkind: ")[1].split()[0].lower()
                scope = "" if kind.startswith("cluster") else "namespaces/kube-node-lease/"
                path = f"/apis/rbac.authorization.k8s.io/v1/{scope}{kind}s"
                eventually(lambda: self.call("POST", path, document, "application/yaml"))

    def start(self, name, flags):
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                [program(name), *flags.split()], cwd=self.folder, stdout=log, stderr=log
            )

    def start_server(self):
        self.start(
            "kube-apiserver",
            f"""--etcd-servers={self.etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
            --endpoint-reconciler-type=none --secure-port={self.port} --cert-dir=certs
            --token-auth-file=tokens.csv --client-ca-file=ca.crt --authorization-mode=RBAC
            --disable-admission-plugins=ServiceAccount,TaintNodesByCondition
            --service-account-key-file=sa.key --service-account-signing-key-file=sa.key
            --service-account-issuer={self.server} --service-cluster-ip-range=10.96.0.0/24""",
        )
        eventually(lambda: self.call("GET", "/api/v1/namespaces/default"), 120, every=0.5)

    def start_scheduler(self):
        (self.folder / "admin.conf").write_text(self.kubeconfig({"token": "admin-s3cret"}))
        flags = "--secure-port=0 --leader-elect=false --kube-api-qps=10000 --kube-api-burst=10000"
        self.start("kube-scheduler", f"--kubeconfig=admin.conf {flags}")

    def stop(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def close(self):
        for name in list(self.processes):
            self.stop(name)
        shutil.rmtree(self.folder)

    def kubeconfig(self, user, **cluster):
        cluster = {"server": self.server, "certificate-authority": str(self.authority)} | cluster
        return json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "test",
                "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u"}}],
                "clusters": [{"name": "c", "cluster": cluster}],
                "users": [{"name": "u", "user": user}],
            }
        )

    def call(self, method, path, body=None, content_type="application/json"):
        """The answer, or None if there is none or it is a refusal."""
        data = body and (body if isinstance(body, str) else json.dumps(body)).encode()
        headers = {"Authorization": "Bearer admin-s3cret", "Content-Type": content_type}
        request = urllib.request.Request(self.server + path, data, headers, method=method)
        try:
            trust = ssl.create_default_context(cafile=self.authority)
            with urllib.request.urlopen(request, context=trust, timeout=30) as reply:
                return json.load(reply)
        except OSError:
            return None

    def watch(self, kind, selector):
        url = f"{self.server}/api/v1/{kind}?watch=1&resourceVersion=0&fieldSelector={selector}"
        request = urllib.request.Request(url, headers={"Authorization": "Bearer admin-s3cret"})
        trust = ssl.create_default_context(cafile=self.authority)
        return urllib.request.urlopen(request, context=trust, timeout=120)

    def bindings(self, count):
        """A future for the monotonic times at which that many pods get a node."""
        changes = self.watch("pods", "spec.nodeName!=")
        return ThreadPoolExecutor(1).submit(
            lambda: [time.monotonic() for _ in zip(range(count), changes)]
        )

    def when(self, name, test):
        """A future for the monotonic time at which the Node's allocatable first passes a test."""
        changes = self.watch("nodes", f"metadata.name={name}")

        def wait():
            with changes:
                next(
                    line
                    for line in changes
                    if test(json.loads(line)["object"]["status"]["allocatable"])
                )
            return time.monotonic()

        return ThreadPoolExecutor(1).submit(wait)

    def node(self, name):
        return self.call("GET", f"/api/v1/nodes/{name}")

    def allocatable(self, name):
        return (self.node(name) or {}).get("status", {}).get("allocatable", {})


@functools.cache
def shared_cluster():
    return Cluster()
