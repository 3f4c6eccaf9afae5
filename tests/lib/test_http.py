import contextlib
import http.client
import socket

from tests.harness.hub import WithFleet
from tests.harness.processes import eventually, free_port
from tests.reporters.test_prometheus import fetch

# An IPv6 address that a machine has even where ::1 is turned off.
MAPPED_LOOPBACK = "[::ffff:127.0.0.1]"


class Servers(WithFleet):
    def serve_both(self, host):
        """Returns the ports of an agent's metrics and of a hub's page."""
        ports = free_port(), free_port()
        self.agent("--metrics-address", f"{host}:{ports[0]}")
        self.start_hub("--http", f"{host}:{ports[1]}")
        return ports

    def await_metrics(self, port):
        eventually(lambda: "log_lines_dropped_total 0" in fetch(f"http://127.0.0.1:{port}/metrics"))

    def ask(self, port, method, path, **options):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 60)) as connection:
            connection.request(method, path, **options)
            reply = connection.getresponse()
            return reply.status, reply.read()

    def test_both_listen_on_ipv6(self):
        for port in self.serve_both(MAPPED_LOOPBACK):
            self.await_metrics(port)

    def test_they_refuse_what_is_not_a_plain_read_and_serve_beside_silent_clients(self):
        for port in self.serve_both("127.0.0.1"):
            for _ in range(20):
                self.enterContext(socket.create_connection(("127.0.0.1", port)))
            self.await_metrics(port)
            self.assertEqual(self.ask(port, "HEAD", "/metrics"), (200, b""))
            self.assertEqual(self.ask(port, "GET", "/nothing")[0], 404)
            endless = {"Content-Length": str(1 << 40)}
            self.assertEqual(self.ask(port, "POST", "/metrics", headers=endless)[0], 403)
            with socket.create_connection(("127.0.0.1", port), 60) as client:
                client.sendall(b"GET /metrics HTTP/1.1\r\nCookie: " + b"x" * 40_000)
                self.assertIn(b" 431 ", client.recv(100))
