"""The files that hold a model's inputs."""

import numpy as np
import pytest

from webnn_py import DataError
from webnn_py.formats.arrays import read_arrays


@pytest.mark.parametrize(("name", "save"), [("x.npy", np.save), ("x.npz", np.savez)])
def test_pickled_objects_are_refused(tmp_path, name, save):
    """Loading a pickle can run any code."""
    save(tmp_path / name, np.array([{"a": 1}], object))
    with pytest.raises(DataError, match="file of numbers"):
        read_arrays(tmp_path / name)
