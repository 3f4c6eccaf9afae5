import itertools

from tests.campaign.limit_case import LimitCase
from tests.harness.calls import agent_api, to_agent
from tests.vm.node import SMALL, shared_node


class Queue(LimitCase):
    def test_workloads_that_wait_for_room(self):
        node = shared_node()
        node.restart(SMALL)
        numbers = itertools.count()

        def request():
            number = next(numbers)
            return agent_api.RunRequest(
                name=f"w{number}",
                token=f"token{number:05}",
                requests={"memory": "1Gi"},
                wait_for_room=True,
                service={"executable": b"/bin/true", "arguments": [b"true"], "directory": b"/"},
            ).SerializeToString()

        socket = node.socket()
        self.assert_most_streams(lambda: to_agent(socket), "/allot.v1.Agent/Run", request, 512)
