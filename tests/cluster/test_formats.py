"""What the first release stored. The files hold no keys: those are made here and put in."""

import contextlib
import hashlib
import json
import shutil
import sqlite3
from pathlib import Path

from tests.cluster.test_stores import copy_state
from tests.harness.agent import write
from tests.harness.hub import WithFleet, decisions
from tests.harness.kubernetes import openssl
from tests.harness.processes import free_port

FORMAT_1 = Path(__file__).parent / "format-1"


def field(number, value):
    """In protobuf's binary form, for up to 16 KiB."""
    size = len(value)
    return (
        bytes([number << 3 | 2, *([size] if size < 128 else [size & 127 | 128, size >> 7])]) + value
    )


class Format1(WithFleet):
    def setUp(self):
        super().setUp()
        new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 9"
        openssl(self.folder, f"{new} -subj /CN=test -keyout key -out certificate")
        self.key, self.certificate = (
            (self.folder / name).read_bytes() for name in ("key", "certificate")
        )

    def test_a_hubs_database_and_backup_are_read_completely(self):
        with contextlib.closing(
            sqlite3.connect(write(self.folder / "kept/hub.db", ""))
        ) as database:
            database.executescript((FORMAT_1 / "hub.sql").read_text())
            authority = field(1, self.certificate) + field(2, self.key)
            database.execute("INSERT INTO records VALUES ('authority', ?)", [authority])
            database.commit()
            rows = database.execute("SELECT key, value FROM records ORDER BY key").fetchall()
        records = b"".join(
            field(1, field(1, key.encode()) + field(2, value)) for key, value in rows
        )
        backup = write(
            self.folder / "backup", records + field(2, hashlib.sha256(records).hexdigest().encode())
        )
        self.assertEqual(
            copy_state("restore", backup, "--data-dir", self.folder / "restored").code, 0
        )

        for name in "kept", "restored":
            hub = self.start_hub(name=name)
            node = hub.items("nodes")["n1"]
            self.assertEqual((node["labels"], node["unschedulable"]), ({"zone": "a"}, True))
            self.assertEqual(node["bundle"]["configs"], ["all"])
            self.assertEqual(decisions(hub.items("workloads")["web"]), {"n1": 2})
            self.assertEqual(hub.items("tenants")["shop"]["used"]["cpu"], "2")
            self.assertEqual(hub.items("rebalancepolicies").keys(), {"nightly"})
            self.assertEqual(hub.items("quotasources").keys(), {"billing"})

    def test_a_nodes_bundle_and_membership_are_read_completely(self):
        state = shutil.copytree(FORMAT_1 / "node", self.folder / "n1/state")
        membership = json.loads((state / "membership.json").read_text())
        certificate = self.certificate.decode()
        membership["context"] |= {
            "authority": certificate,
            "certificate": certificate,
            "key": self.key.decode(),
        }
        membership["context"]["hubs"] = [address := f"127.0.0.1:{free_port()}"]
        write(state / "membership.json", json.dumps(membership))
        agent = self.machine("n1")
        agent.await_condition("HubConnected", "Unreachable", address)
        status = agent.status()
        self.assertEqual((status["allocatable"]["cpu"], status["requested"]["cpu"]), ("7", "2"))
