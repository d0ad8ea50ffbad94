"""The recorder's rewritten modules outlive a run, and must never stand for other code."""

import os
import subprocess
import sys
from pathlib import Path

SITE = Path(__file__).parents[2] / "harness/python/site"
LOAD = """
import sys
from twinrun_harness.calls import loading
code = loading._code_of(sys.argv[1])
print("twinrun_harness.calls.rewriting" in sys.modules, *(one for one in code.co_consts if one in ("old", "new")))
"""


def test_a_module_is_rewritten_again_when_it_or_the_package_of_an_import_changes(tmp_path):
    module, packages = tmp_path / "a.py", tmp_path / "site-packages"
    (packages / "one-1.dist-info").mkdir(parents=True)
    (packages / "one-1.dist-info/RECORD").write_text("tool.py,,\n")
    variables = {
        "PYTHONPATH": f"{SITE}{os.pathsep}{packages}",
        "TWINRUN_CALLS": str(tmp_path),
        "TWINRUN_COMPILED": str(tmp_path / "kept"),
    }

    def load():
        return subprocess.check_output([sys.executable, "-B", "-c", LOAD, module], env=variables, text=True).split()

    module.write_text("import tool\nword = 'old'\ntool.run(word)\n")
    assert [load(), load()] == [["True", "old"], ["False", "old"]]

    times = module.stat()
    module.write_text("import tool\nword = 'new'\ntool.run(word)\n")
    os.utime(module, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert [load(), load()] == [["True", "new"], ["False", "new"]]

    (packages / "one-1.dist-info").rename(packages / "other-1.dist-info")
    assert [load(), load()] == [["True", "new"], ["False", "new"]]
