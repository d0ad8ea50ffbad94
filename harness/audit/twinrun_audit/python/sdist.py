"""Fetches a release's source archive, for its tests and docs. Nothing in it is run."""

from __future__ import annotations

import html
import io
import os
import re
import tarfile
import urllib.error
import urllib.request
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urljoin, urlsplit

LARGEST_DOWNLOAD = 200 << 20
LARGEST_FILE = 2 << 20


def download(url: str) -> tuple[str, bytes]:
    with urllib.request.urlopen(urllib.request.Request(url, headers={"Accept": "text/html, */*"}), timeout=60) as reply:
        return reply.geturl(), reply.read(LARGEST_DOWNLOAD)


def plain_version(version: str) -> str:
    return re.sub(r"(\.0)+(?![.]?\d)", "", version.lower().lstrip("v"))


def link_to(version: str, page: str) -> str | None:
    for link in map(html.unescape, re.findall(r"""href=["']([^"']+)""", page)):
        named = re.search(r"-(\d[^-/]*)\.tar\.gz$", unquote(urlsplit(link).path))
        if named and plain_version(named[1]) == plain_version(version):
            return str(link)
    return None


def unpack(name: str, version: str, into: Path) -> None:
    """Leaves the folder empty when the release has no such archive; the install then says if it has nothing."""
    into.mkdir(parents=True, exist_ok=True)
    index = os.environ.get("UV_DEFAULT_INDEX", "https://pypi.org/simple").rstrip("/")
    try:
        address, page = download(f"{index}/{re.sub(r'[-_.]+', '-', name).lower()}/")
    except urllib.error.HTTPError as error:
        if error.code in (403, 404):
            return
        raise
    link = link_to(version, page.decode("utf-8", "replace"))
    if link is None:
        return
    with tarfile.open(fileobj=io.BytesIO(download(urljoin(address, link))[1])) as archive:
        for member in archive:
            parts = PurePosixPath(member.name).parts[1:]
            is_wanted = member.isfile() and member.size <= LARGEST_FILE
            contents = archive.extractfile(member) if is_wanted and parts and ".." not in parts else None
            if contents:
                into.joinpath(*parts).parent.mkdir(parents=True, exist_ok=True)
                into.joinpath(*parts).write_bytes(contents.read())
