"""A throwaway machine with real systemd and cgroup v2, under QEMU."""

import json
import select
import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.harness.processes import Result, eventually, free_port

HERE = Path(__file__).parent
BOOT_ID = "/proc/sys/kernel/random/boot_id"


class Machine:
    def __init__(self, memory_mib=1536):
        image = Path(subprocess.check_output([HERE / "build-image"], text=True).strip())
        self.folder = Path(tempfile.mkdtemp(prefix="allot-vm-"))
        port = free_port()
        options = f"""-F /dev/null -i {image}/key -p {port} -o LogLevel=ERROR -o BatchMode=yes
            -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o ConnectTimeout=5
            -c aes128-ctr -m umac-64-etm@openssh.com -o KexAlgorithms=curve25519-sha256"""
        self.ssh = ["ssh", *options.split(), "root@127.0.0.1"]
        self.server = None
        self.tunnels = []
        machine = f"""-accel tcg,thread=multi -cpu max -smp 2 -m {memory_mib},slots=2,maxmem=8G
            -kernel {image}/kernel -initrd {image}/initrd -device virtio-rng-pci -display none
            -drive file={image}/disk,format=raw,if=virtio,snapshot=on
            -nic user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22
            -serial file:{self.folder}/console -qmp unix:{self.folder}/qmp,server=on,wait=off"""
        kernel = "root=/dev/vda rw console=ttyS0 mitigations=off quiet"
        self.qemu = subprocess.Popen(
            ["qemu-system-x86_64", *machine.split(), "-append", kernel], stdin=subprocess.DEVNULL
        )
        try:
            self.connect()
        except BaseException:
            print((self.folder / "console").read_text(errors="replace")[-4000:])
            self.close()
            raise

    def connect(self):
        source = shlex.quote((HERE / "guest_server.py").read_text())

        def answers():
            assert self.qemu.poll() is None, "QEMU has exited"
            self.server = subprocess.Popen(
                [*self.ssh, f"exec python3 -c {source}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            try:
                return self.exists("/")
            except ConnectionError:
                self.disconnect()

        eventually(answers, 300, every=1)
        self.shell("systemctl is-system-running --wait", check=False)

    def disconnect(self):
        for process in filter(None, [self.server, *self.tunnels]):
            process.kill()
            process.communicate()
        self.server, self.tunnels = None, []

    def close(self):
        self.disconnect()
        self.qemu.kill()
        self.qemu.wait()
        shutil.rmtree(self.folder)

    def reboot(self):
        self.shell("sync")
        self.cut_power()

    def cut_power(self):
        boot_id = self.read(BOOT_ID)
        self.disconnect()
        self.monitor("system_reset")
        self.connect()
        assert self.read(BOOT_ID) != boot_id, "the machine did not reboot"

    def monitor(self, command, **arguments):
        with socket.socket(socket.AF_UNIX) as channel:
            channel.connect(str(self.folder / "qmp"))
            replies = (json.loads(line) for line in channel.makefile())
            for request in ("qmp_capabilities", {}), (command, arguments):
                channel.sendall(json.dumps(dict(zip(("execute", "arguments"), request))).encode())
                reply = next(one for one in replies if "return" in one or "error" in one)
                assert "error" not in reply, reply

    def call_guest(self, *request, timeout=60):
        print(json.dumps(request), file=self.server.stdin, flush=True)
        if not select.select([self.server.stdout], [], [], timeout)[0]:
            raise ConnectionError(f"the machine does not answer {request}")
        line = self.server.stdout.readline()
        if not line:
            raise ConnectionError("the machine has hung up")
        answer = json.loads(line)
        assert "error" not in answer, f"{request}: {answer['error']}"
        return answer["value"]

    def shell(self, command, check=True, timeout=120):
        result = Result(*self.call_guest("shell", command, timeout, timeout=timeout + 60))
        assert not check or result.code == 0, f"{command}: {result}"
        return result

    def read(self, path):
        """The file's contents, or None."""
        return self.call_guest("read", path)

    def write(self, path, text):
        self.call_guest("write", path, text)

    def exists(self, path):
        return self.call_guest("exists", path)

    def kill(self, pid, signal):
        self.call_guest("kill", pid, int(signal))

    def upload(self, source, destination):
        with open(source, "rb") as file:
            command = f"cat >{destination}.new && chmod 755 {destination}.new"
            subprocess.run(
                [*self.ssh, f"{command} && mv {destination}.new {destination}"],
                stdin=file,
                check=True,
            )

    def tunnel(self, *forward):
        words = [self.ssh[0], "-N", *forward, *self.ssh[1:]]
        self.tunnels.append(subprocess.Popen(words, stderr=subprocess.DEVNULL))

    def share_port(self, port):
        """Makes a port of the host's loopback the same port of the machine's."""
        self.tunnel("-R", f"127.0.0.1:{port}:127.0.0.1:{port}")
        eventually(lambda: f"0100007F:{port:04X}" in self.read("/proc/net/tcp"))
