"""A contestant in a process of its own, frozen between turns so that its idle threads cannot spin."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any


class Contestant:
    """Runs `python -m module name`, which must call `serve`."""

    def __init__(self, module: str, name: str, threads: str = "all", environment: dict[str, str] | None = None) -> None:
        cores = sorted(os.sched_getaffinity(0))[: 1 if threads == "one" else None]
        self.process = subprocess.Popen(
            [sys.executable, "-m", module, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | (environment or {}) | {"OMP_NUM_THREADS": str(len(cores))},
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        self.version = self._answer()

    def _answer(self) -> Any:
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"{self.process.args[-1]} failed; is the `bench` extra installed?")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def ask(self, *request: Any) -> Any:
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self._answer()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def serve(version: str, answer: Callable[..., Any]) -> None:
    print(json.dumps(version), flush=True)
    for line in sys.stdin:
        print(json.dumps(answer(*json.loads(line))), flush=True)
