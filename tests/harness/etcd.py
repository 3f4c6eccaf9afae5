"""A real etcd of any size on loopback."""

import subprocess

from tests.harness.kubernetes import openssl, program
from tests.harness.processes import eventually, free_port, run


class Etcd:
    def __init__(self, folder, members, tls=False):
        self.folder = folder / "etcd"
        self.folder.mkdir()
        scheme = "https" if tls else "http"
        self.urls = [f"{scheme}://127.0.0.1:{free_port()}" for _ in range(members)]
        self.flags = ["--etcd", ",".join(self.urls)]
        peers = [f"http://127.0.0.1:{free_port()}" for _ in range(members)]
        shared = "--initial-cluster " + ",".join(f"m{n}={url}" for n, url in enumerate(peers))
        if tls:
            shared += self.make_certificates()
        self.processes = []
        for n, (url, peer) in enumerate(zip(self.urls, peers)):
            flags = f"""{shared} --name m{n} --listen-client-urls {url} --advertise-client-urls {url}
                --listen-peer-urls {peer} --initial-advertise-peer-urls {peer}"""
            with (self.folder / f"m{n}.log").open("w") as log:
                command = [program("etcd"), *flags.split()]
                self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=log))

    def make_certificates(self):
        new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        signed = "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"
        openssl(self.folder, f"{new} -subj /CN=etcd-ca -keyout ca.key -out ca.crt")
        for name in "server", "client":
            openssl(
                self.folder, f"{new} -subj /O={name} {signed} -keyout {name}.key -out {name}.crt"
            )
        for flag, name in ("ca", "ca.crt"), ("cert", "client.crt"), ("key", "client.key"):
            self.flags += [f"--etcd-{flag}", str(self.folder / name)]
        return " --cert-file server.crt --key-file server.key --trusted-ca-file ca.crt --client-cert-auth"

    def __enter__(self):
        logs = [self.folder / f"m{n}.log" for n in range(len(self.urls))]
        eventually(lambda: all("ready to serve client" in log.read_text() for log in logs))
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()

    def leader(self):
        """The process of the member that etcd itself has elected."""
        for url, process in zip(self.urls, self.processes):
            if "\netcd_server_is_leader 1" in run("curl", "-s", f"{url}/metrics").out:
                return process
