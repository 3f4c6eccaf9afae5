"""Calls to an agent's or a hub's gRPC service."""

import grpc

from examples.outer_agent import load_messages

agent_api, hub_api, bundle_api = load_messages("agent", "hub", "bundle")
# Without this option, channels to the same address share one connection.
OWN_CONNECTION = "grpc.use_local_subchannel_pool", 1


def to_agent(socket):
    options = [("grpc.default_authority", "localhost"), OWN_CONNECTION]
    return grpc.insecure_channel(f"unix:{socket}", options)


def to_hub(address, context):
    pems = (context[name].encode() for name in ("authority", "key", "certificate"))
    options = [("grpc.ssl_target_name_override", "allot-hub"), OWN_CONNECTION]
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*pems), options)
