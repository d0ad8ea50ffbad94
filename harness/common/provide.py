"""provide.py WANTED…: installs each from conda-forge into a folder of its own. See `provide`.

"NAME RANGE" is a toolchain, of which only a version in the range will do. "NAME=VERSION+OTHER" is a program or a
server, with the packages that go beside it; the nearest version will do.
"""

from __future__ import annotations

import asyncio
import hashlib
import importlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import urllib.parse
import urllib.request
import zipfile
from pathlib import Path
from typing import Any, Tuple

PROVIDED = Path("/var/twinrun/provided")
RATTLER = "py_rattler-0.30.0-cp310-abi3-"
RATTLER_DIGESTS = {
    "x86_64": "01f325df4a174af9f7ebdc286f2c8dcda71f9719d2c3a96c8d6768aa76714a6d",
    "aarch64": "30b3a85d4b722cf4337834ccc6d614484de10ae95cb84e00582531f09147ed0a",
}
# What a check may call, as it could on GitHub's runners.
CLIENTS = "psql pg_config pg_dump pg_restore pg_isready createdb createuser dropdb mysql mysqladmin mysqldump redis-cli"
# With conda-forge's in place of these, the image's own programs print warnings.
SHELLS_LIBRARIES = r"lib(tinfo|ncurses|readline|pcre2|uuid|lzma)"
TRIES = 3

Numbers = Tuple[int, ...]


def load_rattler() -> Any:
    index = (os.environ.get("PIP_INDEX_URL") or "https://pypi.org/simple") + "/py-rattler/"
    with urllib.request.urlopen(index, timeout=60) as page:
        links = re.findall(r'href="([^"#]+)', page.read().decode())
    [link] = [one for one in links if RATTLER in one and "manylinux" in one and platform.machine() in one]
    with urllib.request.urlopen(urllib.parse.urljoin(index, link), timeout=60) as file:
        wheel = file.read()
    if hashlib.sha256(wheel).hexdigest() != RATTLER_DIGESTS[platform.machine()]:
        raise ValueError("the registry's py-rattler is not the pinned one")
    zipfile.ZipFile(io.BytesIO(wheel)).extractall("rattler-wheel")
    sys.path.insert(0, "rattler-wheel")
    return importlib.import_module("rattler")


def numbers(version: str) -> Numbers:
    return tuple(int(part) for part in re.findall(r"\d+", version))


def meets(version: Numbers, bound: str) -> bool:
    sign, wanted = re.sub(r"[\d.*x\s]", "", bound), numbers(bound)
    start = version[: len(wanted)]
    if sign in ("~>", "~="):
        return version >= wanted and start[:-1] == wanted[:-1]
    by_sign = {">=": start >= wanted, ">": start > wanted, "<=": start <= wanted, "<": start < wanted}
    return by_sign.get(sign, (start == wanted) != (sign == "!="))


def in_range(available: list[Numbers], wanted: str) -> list[Numbers]:
    """The oldest line that fits, newest release first; or else what differs in the last number alone."""
    for text in (wanted, re.sub(r"\b(\d+\.\d+)\.\d+", r"\1", wanted)):
        choices = [choice.split(",") for choice in text.split("||")]
        fitting = [one for one in available if any(all(meets(one, bound) for bound in all_) for all_ in choices)]
        if fitting:
            return sorted(fitting, key=lambda one: (one[:2], [-part for part in one]))
    return []


def nearest(available: list[Numbers], wanted: Numbers) -> list[Numbers]:
    """Those of that version, newest first; then the later lines, and then the earlier ones."""
    newest_first = sorted(available, reverse=True)
    same = [one for one in newest_first if one[: len(wanted)] == wanted]
    later = sorted((one for one in newest_first if one > wanted and one not in same), key=lambda one: one[:1])
    return same + later + [one for one in newest_first if one < wanted]


def folder_for(wanted: str) -> Path:
    return PROVIDED / (re.split(r"[ =+]", wanted)[0] + "-" + hashlib.sha256(wanted.encode()).hexdigest()[:8])


def link_programs(name: str, prefix: Path) -> None:
    (PROVIDED / "bin").mkdir(exist_ok=True)
    for program in [name, "mvn", "mongod", "node", "npm", "npx", *CLIENTS.split()]:
        if (prefix / "bin" / program).exists() and not (PROVIDED / "bin" / program).exists():
            (PROVIDED / "bin" / program).symlink_to(prefix / "bin" / program)


def link_system(prefix: Path) -> None:
    """Where `use_provided_system` in `library.sh` looks."""
    (PROVIDED / "system").symlink_to(prefix)
    (prefix / "loaded").mkdir()
    for library in (prefix / "lib").glob("*.so*"):
        if not re.match(SHELLS_LIBRARIES, library.name):
            (prefix / "loaded" / library.name).symlink_to(library)


def lend_compilers(prefix: Path) -> None:
    """conda-forge's Ruby builds extensions with compilers under the names that its own build had."""
    for tool in ("cc", "gcc", "c++", "g++", "ar", "as", "ld", "nm", "ranlib", "strip"):
        link, found = prefix / "bin" / f"{platform.machine()}-conda-linux-gnu-{tool}", shutil.which(tool)
        if found and not link.exists():
            link.symlink_to(found)


def add_english(prefix: Path) -> None:
    """The locale of PostgreSQL's image, where this image has its sources. `services.py` looks for it."""
    (prefix / "locales").mkdir()
    if shutil.which("localedef") and Path("/usr/share/i18n/locales/en_US").exists():
        subprocess.run(["localedef", "-i", "en_US", "-f", "UTF-8", prefix / "locales/en_US.utf8"], check=True)


async def provide(rattler: Any, gateway: Any, wanted: str) -> None:
    is_toolchain = " " in wanted
    first, *beside = wanted.split("+")
    name, _, version = first.partition(" " if is_toolchain else "=")
    # Its older builds read the time zones from their own folder, and do not ask for them.
    beside += ["tzdata"] if name == "postgresql" else []
    listed = await gateway.query(["conda-forge"], [rattler.Platform.current(), "noarch"], [name], recursive=False)
    texts = {str(record.version) for records in listed for record in records}
    releases = {numbers(text): text for text in texts if re.fullmatch(r"[\d.]+", text)}
    choices = in_range(list(releases), version) if is_toolchain else nearest(list(releases), numbers(version))
    prefix = folder_for(wanted)
    failure: Exception = LookupError("conda-forge has no such version")
    exact = [f"=={releases[choice]}" for choice in choices[:TRIES]]
    # An extension is built for only some releases of its server.
    for bound in [*exact, f"{version}.*", "*"] if "+" in wanted else exact:
        try:
            specs = [f"{name} {bound.lstrip('.')}", *beside]
            system = rattler.VirtualPackage.detect()
            records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=system)
            await rattler.install(records, target_prefix=prefix, cache_dir=Path("cache").resolve(), show_progress=False)
        except Exception as error:
            failure = error
            shutil.rmtree(prefix, ignore_errors=True)
            continue
        if is_toolchain:
            lend_compilers(prefix)
        elif name == "pkg-config":
            link_system(prefix)
        else:
            link_programs(name, prefix)
        if name == "postgresql":
            add_english(prefix)
        builds = sorted(f"build\t{record.file_name}\t{record.sha256.hex()}\n" for record in records)
        [release] = [record.version for record in records if record.name.normalized == name]
        (prefix / "twinrun.facts").write_text(f"provided\t{wanted}\t{release}\n" + "".join(builds))
        print(f"{name} {release}")
        return
    raise failure


async def main(all_wanted: list[str]) -> int:
    status, rattler, gateway = 0, None, None
    # A program that several have comes from the newest.
    for wanted in sorted(dict.fromkeys(all_wanted), key=numbers, reverse=True):
        try:
            rattler = rattler or load_rattler()
            gateway = gateway or rattler.Gateway(cache_dir=Path("cache").resolve())
            await provide(rattler, gateway, wanted)
        except Exception as error:
            print(f"twinrun: cannot get {wanted}: {' '.join(str(error).split())[:300]}")
            status = 3
    return status


if __name__ == "__main__":
    code = asyncio.run(main(sys.argv[1:]))
    sys.stdout.flush()
    # rattler's threads can outlive the interpreter, and crash it as it ends.
    os._exit(code)
