"""python -m twinrun_audit JOB ANSWER_FILE, with the job's order as JSON on standard input."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any, Callable

from . import cost, language, plan, probe, search
from .layout import BadInput


def install(written_in: str, package: str | None, versions: list[str], folder: str) -> None:
    language.choose(written_in)
    language.current().install(package, versions, folder)


JOBS: dict[str, Callable[..., Any]] = {
    "install": install,
    "plan": plan.plan,
    "probe": probe.probe_batch,
    "search": search.search,
    "vet": cost.vet,
    "measure": cost.measure,
}


def main(job: str, answer_file: str) -> None:
    # Inputs hold lone surrogates and huge numbers. The sides keep Python's own limit on digits.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    getattr(sys, "set_int_max_str_digits", int)(0)
    # A long chain of `elif` is a deep tree.
    sys.setrecursionlimit(10_000)
    language.current()
    try:
        answer = {"done": JOBS[job](**json.load(sys.stdin))}
    except BadInput as error:
        print(error)
        answer = {"refused": str(error)}
    text = json.dumps({"step": os.environ.get("TWINRUN_STEP", ""), "answer": answer}, ensure_ascii=False)
    Path(answer_file).write_text(text, encoding="utf-8", errors="replace")


main(*sys.argv[1:])
