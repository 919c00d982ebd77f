"""A script's place in a WPT checkout, and what its META lines ask for."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from webnn_py.devices.options import kind_in
from webnn_py.errors import ValidationError
from webnn_py.files import read_text
from webnn_py.javascript.site import Site, url_of

HARNESS = "/resources/testharness.js"
DROPPED = "the helper drops it, as outside both the device's limits and the required ones"
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_LIVE = re.compile(r"\b(location|variant|contextOptions|searchParams|Promise|async|setTimeout)\b")
_META = re.compile(r"^//\s*META:\s*(\w+)=(.*?)\s*$", re.MULTILINE)
_DEVICE = re.compile(r"(?:^\?|[?&]device=)(cpu|gpu|npu)(?=&|$)")
# WPT's server offers this file under another name.
_REWRITES = {"/resources/WebIDLParser.js": "/resources/webidl2/lib/webidl2.js"}


@dataclass(frozen=True)
class Script:
    """Outside a checkout, `site` is the folder above the script's own, where utils.js would be."""

    path: Path
    source: str
    site: Site
    is_in_checkout: bool

    @staticmethod
    def read(path: Path) -> "Script":
        folder = Path(os.path.realpath(path.parent))
        roots = [root for root in (folder, *folder.parents) if os.path.isfile(f"{root}{HARNESS}")]
        return Script(
            path, read_text(path), Site(roots[0] if roots else folder.parent), bool(roots)
        )

    def meta(self, key: str) -> list[str]:
        return [value for name, value in _META.findall(self.source) if name == key]

    @property
    def helpers(self) -> list[str]:
        return [_REWRITES.get(name, name) for name in self.meta("script")]

    def found_helpers(self) -> list[Path]:
        """Those that exist within the site."""
        paths = []
        for name in self.helpers:
            with suppress(ValidationError):
                paths.append(self.site.path(name, url_of(self.path)))
        return list(filter(os.path.isfile, paths))

    @property
    def may_be_only_a_table(self) -> bool:
        """The reader of tables knows no variant, sees no rejection, and lets helpers be missing."""
        has_helpers = len(self.found_helpers()) == len(self.helpers)
        return has_helpers and not _LIVE.search(_COMMENT.sub("", self.source))

    def variants(self, device: str) -> list[str]:
        """The queries that name the device's kind, or no device. One of no kind counts as cpu."""
        kind = kind_in(device) or "cpu"
        return [v for v in self.meta("variant") or [""] if _DEVICE.findall(v) in ([], [kind])]


def without_device(variant: str) -> str:
    return _DEVICE.sub("", variant).strip("?&")
