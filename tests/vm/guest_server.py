"""Runs in the test machine, and does what the host asks over one ssh connection.

Starting a process is slow under emulation, so reading a file must not take one.
"""

import json
import os
import subprocess
import sys
import tempfile


def shell(command, timeout):
    # Files, not pipes: what the command leaves in the background must not hold up the answer.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        code = subprocess.call(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            timeout=timeout,
        )
        out.seek(0)
        err.seek(0)
        return [code, out.read().decode(errors="replace"), err.read().decode(errors="replace")]


def read(path):
    try:
        with open(path) as file:
            return file.read()
    except OSError:
        return None


def write(path, text):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        file.write(text)


write("/proc/self/oom_score_adj", "0")
VERBS = {"shell": shell, "read": read, "write": write, "exists": os.path.exists, "kill": os.kill}
for line in sys.stdin:
    verb, *arguments = json.loads(line)
    try:
        answer = {"value": VERBS[verb](*arguments)}
    except (OSError, subprocess.SubprocessError) as error:
        answer = {"error": repr(error)}
    print(json.dumps(answer), flush=True)
