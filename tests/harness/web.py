"""A web server on loopback that answers as a test tells it to."""

import contextlib
import http.server
import threading


@contextlib.contextmanager
def serving(answer):
    """`answer` gets the request, and returns a status, a body and perhaps headers."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, *headers = answer(self)
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for name, value in [("Content-Length", len(body)), *headers]:
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
