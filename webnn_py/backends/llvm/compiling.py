"""From LLVM's text to a function in this process, through a cache on disk."""

import hashlib
import os
import sys
import threading
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from webnn_py.backends.llvm import settings
from webnn_py.errors import DataError
from webnn_py.files import atomic_write

MAX_CACHED = 4000
_DIGEST_BYTES = 32
# Code must reach its constants wherever they land. JITLink keeps the two together. Windows has
# only the older linker, which does not, so there the code holds whole addresses.
_HAS_JIT_LINK = sys.platform != "win32"
_ADDRESSING = ("pic", "small") if _HAS_JIT_LINK else ("static", "large")
_CACHED_NAME = "[0-9a-f]" * 2 * _DIGEST_BYTES
_numbers = count()
# LLVM is used by one thread at a time, and a fork waits for it.
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Function:
    """Its code is freed with it."""

    def __init__(self, source: str, is_kept: bool = True) -> None:
        with _lock:
            library = settings.llvm().JITLibraryBuilder().add_object_img(_object(source, is_kept))
            library = library.add_current_process().export_symbol("run")
            self._library = library.link(_linker(), f"kernel{next(_numbers)}")
            self.address: int = self._library["run"]


def _machine() -> Any:
    host, llvm = settings.host(), settings.llvm()
    assert host
    # The older linker gets the addends of Windows's own object format wrong.
    target = llvm.Target.from_triple(llvm.get_process_triple() + ("" if _HAS_JIT_LINK else "-elf"))
    return target.create_target_machine(host.processor, host.features, 2, *_ADDRESSING)


_compiler = cache(_machine)


@cache
def _linker() -> Any:
    return settings.llvm().create_lljit_compiler(_machine(), use_jit_link=_HAS_JIT_LINK)


def _compiled(source: str) -> bytes:
    llvm, machine = settings.llvm(), _compiler()
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        tuning = llvm.create_pipeline_tuning_options(speed_level=1)
        tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
        with llvm.create_pass_builder(machine, tuning) as passes:
            with passes.getModulePassManager() as manager:
                manager.run(module, passes)
                _free(manager)
            return bytes(machine.emit_object(module))


def _free(manager: Any) -> None:
    """Closing a pass manager frees nothing, as llvmlite's first base class hides the method."""
    with suppress(AttributeError):
        settings.llvm().newpassmanagers.NewPassManager._dispose(manager)
        manager.detach()


def _folder() -> Path | None:
    """None unless it is this user's alone, since what it holds is run."""
    with suppress(OSError, RuntimeError):
        usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "webnn-py"
        folder = Path(os.environ.get("WEBNN_CACHE") or usual) / "kernels"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        return folder if _is_private(folder.stat()) else None
    return None


def _is_private(status: os.stat_result) -> bool:
    return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o22)


@cache
def _trim(folder: Path) -> None:
    if len(files := list(folder.glob(_CACHED_NAME))) > MAX_CACHED:
        for file in sorted(files, key=lambda file: file.stat().st_mtime)[: -MAX_CACHED // 2]:
            file.unlink(missing_ok=True)


def _object(source: str, is_kept: bool) -> bytes:
    if not (folder := _folder() if is_kept else None):
        return _compiled(source)
    target = _compiler().triple, settings.host(), _ADDRESSING
    key = repr((settings.llvm().llvm_version_info, target, source)).encode()
    path = folder / hashlib.sha256(key).hexdigest()
    with suppress(OSError), path.open("rb") as file:
        digest, content = file.read(_DIGEST_BYTES), file.read()
        if (
            _is_private(os.fstat(file.fileno()))
            and digest == hashlib.sha256(key + content).digest()
        ):
            return content
    content = _compiled(source)
    with suppress(OSError, DataError):
        _trim(folder)
        with atomic_write(path) as file:
            file.write(hashlib.sha256(key + content).digest() + content)
        path.chmod(0o600)
    return content
