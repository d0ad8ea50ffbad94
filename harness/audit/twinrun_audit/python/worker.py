"""The process that holds one side's code. It imports that once, and forks a child for each run of requests.

On its input `f` forks a child, `r` has the child answer the request in its file, and `q` ends the child. Each item of
a request gets a line of JSON, and a child's end gets a line that starts with `!`. A request comes in a file because a
pipe delivers it in pieces of any size, which would shift the heap and with it the counts.
"""

from __future__ import annotations

import gc
import json
import os
import resource
import signal
import site
import sys
import warnings
from typing import Any, Callable

from . import counting, observing

SPARE_MEMORY = 512 << 20
OPERATIONS: dict[str, Callable[[Any, observing.Names], observing.Json]] = {
    **observing.OPERATIONS,
    "count": counting.count,
    "is_countable": counting.is_countable,
}


def load(path: str) -> dict[str, observing.Json]:
    with open(path, encoding="ascii") as file:
        return dict(json.load(file))


def send(pipe: int, text: str) -> None:
    data = f"{text}\n".encode("ascii")
    while data:
        data = data[os.write(pipe, data) :]


def limit_memory() -> None:
    with open("/proc/self/statm", encoding="ascii") as file:
        limit = int(file.read().split()[0]) * resource.getpagesize() + SPARE_MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def set_timers(seconds: float) -> None:
    """Their signals end the process even inside C code. Processor time does not depend on the machine's load."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds and seconds * 8 + 4)


def serve(orders: int, answers: int, request_file: str, names: observing.Names) -> None:
    child = os.getpid()
    # The same audit takes the same paths. The controls stay random, and show what is noise.
    if os.environ["PYTHONHASHSEED"] == "0" and hasattr(sys.modules.get("random"), "seed"):
        sys.modules["random"].seed(0)
    while os.read(orders, 1) == b"r":
        request = load(request_file)
        operation = OPERATIONS[request["operation"]]
        observing.watch(request["watch"])
        for item in request["items"]:
            set_timers(request["seconds"])
            answer = operation(item, names)
            set_timers(0)
            if os.getpid() != child:
                return
            send(answers, json.dumps(answer))


def main(request_file: str) -> None:
    orders, answers = os.dup(0), os.dup(1)
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    setup = load(request_file)
    if setup["steering"]:
        from . import feeling

        feeling.install(setup["steering"]["spans"])
        OPERATIONS.update(feeling.OPERATIONS)
    del sys.path[0]
    for folder in setup["folders"]:
        site.addsitedir(folder)
    warnings.simplefilter("ignore")
    names: observing.Names = {}
    failures = {name: observing.run(statement, names) for name, statement in setup["imports"].items()}
    if setup["counted"]:
        gc.disable()
    else:
        limit_memory()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    send(answers, json.dumps({name: failure for name, failure in failures.items() if failure}))
    while order := os.read(orders, 1):
        if order != b"f":
            continue
        if os.fork() == 0:
            try:
                serve(orders, answers, request_file, names)
            finally:
                os._exit(0)
        send(answers, f"\n!{os.wait()[1]}")
