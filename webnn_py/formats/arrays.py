"""The .npy and .npz files that hold a model's inputs."""

import math
import zipfile
from pathlib import Path
from typing import IO

from numpy.lib import format as npy

from webnn_py.errors import DataError
from webnn_py.files import open_binary
from webnn_py.files.access import too_large
from webnn_py.graph.data_types import NDArray

MAX_ARRAYS_BYTES = 16 * 2**30


def read_arrays(path: Path) -> NDArray | dict[str, NDArray]:
    """The array of an .npy file, or those of an .npz file by name."""
    with open_binary(path, MAX_ARRAYS_BYTES) as file:
        try:
            if file.read(2) != b"PK":
                return _read_array(file, path.stat().st_size)
            with zipfile.ZipFile(file) as archive:
                members = [m for m in archive.infolist() if m.filename.endswith(".npy")]
                if sum(member.file_size for member in members) > MAX_ARRAYS_BYTES:
                    raise too_large(path, MAX_ARRAYS_BYTES)
                return {m.filename[:-4]: _read_array(archive.open(m), m.file_size) for m in members}
        except (DataError, MemoryError):
            raise
        except Exception:  # zipfile, its decompressors and numpy each raise types of their own.
            raise DataError(f"{path}: not a whole .npy or .npz file of numbers") from None


def _read_array(stream: IO[bytes], size: int) -> NDArray:
    """numpy allocates what the header claims, before it finds that the data is not there."""
    stream.seek(0)
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if not 0 <= math.prod(shape) * dtype.itemsize <= size:
        raise EOFError
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
