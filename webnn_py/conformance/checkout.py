"""A script's place in a WPT checkout, and what its META lines ask for."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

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

    @property
    def may_be_only_a_table(self) -> bool:
        """The reader of tables knows no variant, sees no rejection, and lets helpers be missing."""
        try:
            paths = [self.site.path(name, url_of(self.path)) for name in self.helpers]
        except ValidationError:
            return False
        return all(map(os.path.isfile, paths)) and not _LIVE.search(_COMMENT.sub("", self.source))

    def variants(self, device: str) -> list[str]:
        """The queries that name the device's kind, or no device. `reference` counts as cpu."""
        kind = device.partition(":")[0].replace("reference", "cpu")
        return [v for v in self.meta("variant") or [""] if _DEVICE.findall(v) in ([], [kind])]


def without_device(variant: str) -> str:
    return _DEVICE.sub("", variant).strip("?&")
