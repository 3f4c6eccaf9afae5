#!/usr/bin/python3
"""A small outer agent, and inner system, that drives allotd over gRPC.

  outer_agent.py lend cpu=2,memory=1Gi     lend that share for as long as this runs
  outer_agent.py admit NAME memory=256Mi   book room in it
  outer_agent.py release NAME              give the room back

It needs Debian's python3-grpcio, python3-protobuf and protobuf-compiler.
"""

import argparse
import importlib
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import ModuleType

import grpc

SERVICE = "/allot.v1.Agent"


def load_messages(*names: str) -> list[ModuleType]:
    """Compiles the .proto files of a checkout, or else those that the package installs."""
    top = Path(__file__).resolve().parents[1]
    top = top if (top / "api/agent.proto").exists() else Path("/usr/share/allot")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["protoc", f"-I{top}", f"--python_out={folder}", *top.glob("api/*.proto")], check=True
        )
        sys.path.insert(0, folder)
        return [importlib.import_module(f"api.{name}_pb2") for name in names]


agent, node_status = load_messages("agent", "node_status")


def resources(text: str) -> dict[str, str]:
    return dict(item.split("=", 1) for item in text.split(","))


def call(channel: grpc.Channel, method: str, request: bytes) -> None:
    channel.unary_unary(f"{SERVICE}/{method}")(request, timeout=10)


def show_changes(channel: grpc.Channel) -> None:
    for reply in channel.unary_stream(f"{SERVICE}/WatchStatus")(b""):
        status = node_status.NodeStatus.FromString(reply)
        shown = status.allocatable
        print(f"allocatable: cpu={shown['cpu']} memory={shown['memory']}", flush=True)


def lend(channel: grpc.Channel, share: dict[str, str], ttl: int) -> None:
    """The figure is a lease: if this program dies, the node goes back to its own settings."""
    threading.Thread(target=show_changes, args=[channel], daemon=True).start()
    while True:
        call(channel, "Set", agent.SetRequest(allocatable=share, ttl=f"{ttl}s").SerializeToString())
        time.sleep(ttl / 3)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--run-dir", default="/run/allot")
    verbs = parser.add_subparsers(dest="verb", required=True)
    lending, admitting, releasing = map(verbs.add_parser, ("lend", "admit", "release"))
    lending.add_argument("--ttl", type=int, default=30)
    for verb in admitting, releasing:
        verb.add_argument("name")
    for verb in lending, admitting:
        verb.add_argument("amounts", type=resources)
    given = parser.parse_args()

    address = f"unix:{given.run_dir}/allotd.sock"
    with grpc.insecure_channel(address, [("grpc.default_authority", "localhost")]) as channel:
        try:
            if given.verb == "lend":
                lend(channel, given.amounts, given.ttl)
            elif given.verb == "admit":
                request = agent.AdmitRequest(name=given.name, requests=given.amounts)
                call(channel, "Admit", request.SerializeToString())
            else:
                call(channel, "Release", agent.StopRequest(name=given.name).SerializeToString())
        except grpc.RpcError as error:
            sys.exit(f"{error.code().name}: {error.details()}")


if __name__ == "__main__":
    main()
