import sys
import textwrap

import pytest
from twinrun_audit import layout, plan
from twinrun_audit.steering import search

# As in a job.
sys.set_int_max_str_digits(0)


@pytest.fixture
def sides(tmp_path, monkeypatch):
    """Lays two libraries out as an install does. A text stands for the one module `lib`."""
    monkeypatch.setattr(layout, "WORK", tmp_path)
    # A quarter of an audit's effort, which makes these tests quicker and no easier to pass.
    monkeypatch.setattr(plan, "MOST_INPUTS", plan.MOST_INPUTS // 4)
    monkeypatch.setattr(search, "MOST_CALLS", search.MOST_CALLS // 4)
    monkeypatch.setattr(search, "MUTANTS_IN_A_ROUND", search.MUTANTS_IN_A_ROUND // 4)

    def lay_out(base, head):
        for side, files in zip(layout.SIDES, (base, head)):
            for name, text in ({"lib.py": files} if isinstance(files, str) else files).items():
                path = layout.site(side) / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(textwrap.dedent(text), encoding="utf-8")

    return lay_out
