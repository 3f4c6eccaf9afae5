"""Checks that input just inside a limit is accepted, and input beyond it is quickly refused."""

import contextlib
import time

import grpc

from tests.harness.hub import WithFleet

KiB = 1 << 10
LONGEST_REFUSAL = 10  # seconds


def padded(text, size):
    return text + " " * (size - len(text))


def numbered(pattern, count):
    return [pattern.format(n) for n in range(count)]


class LimitCase(WithFleet):
    @contextlib.contextmanager
    def soon(self):
        began = time.monotonic()
        yield
        self.assertLess(time.monotonic() - began, LONGEST_REFUSAL)

    def assert_limit(self, attempt, inside, outside, words):
        """`attempt` runs a command with an input of some size. The refusals come first, so that
        they are seen to leave nothing behind."""
        with self.subTest(words):
            for size in outside:
                with self.soon():
                    self.assert_refused(attempt(size), 2, words)
            result = attempt(inside)
            self.assertEqual(result.code, 0, result.err)

    def assert_most_streams(self, connect, method, request, most):
        channels = [self.enterContext(connect()) for _ in range(most // 16 + 1)]
        streams = []
        for number in range(4 * most):
            stream = channels[min(number, most) // 16].unary_stream(method)(request())
            if number < most:
                streams.append(stream)
                next(stream)
            else:
                with self.soon(), self.assertRaisesRegex(grpc.RpcError, f"limit (is|of) {most}"):
                    next(stream)
        self.assertTrue(all(stream.is_active() for stream in streams))
