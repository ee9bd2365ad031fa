"""The file itself: named arrays with checksums, in netCDF groups that ArviZ can open."""

import io
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import h5py
import numpy as np

from bayeslogit import __version__
from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError
from bayeslogit.io.atomic import atomic_path

FORMAT_VERSION = 2
_VERSION = "bayeslogit_format_version"

type Variable = tuple[tuple[str, ...], Array]  # an array, after the names of its dimensions


@dataclass(frozen=True)
class Archive:
    """An open file. Its arrays are read, and checked, when they are asked for."""

    file: h5py.File
    version: int

    def __getitem__(self, key: str) -> Array:
        array: Array = self.file[key][...]
        if _crc32(array) != self.file[key].attrs["crc32"]:
            raise ValueError(f"the checksum of {key} is wrong")
        return array


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Archive]:
    """Open a saved fit. Whatever goes wrong in the block is put down to the file."""
    try:
        with open(os.path.expanduser(path), "rb") as stream, h5py.File(stream) as file:
            yield Archive(file, _version(file))
    except DataError as error:
        raise DataError(f"Cannot load {path}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise DataError(f"Cannot load {path}: {str(error.strerror).lower()}.") from None
    except MemoryError:
        raise
    except Exception as error:  # HDF5, JSON and Arrow each fail in ways of their own
        raise DataError(
            f"Cannot load {path}: it is damaged, or is not a saved fit. "
            "Use another copy, or fit and save the model again."
        ) from error


def write(
    path: str | os.PathLike[str],
    variables: Mapping[str, Variable],
    labels: Mapping[str, Sequence[object]],
) -> None:
    """Write the file, with `labels` for the posterior's dimensions.

    It is built in memory, as HDF5 crashes the process if the disk fills up.
    """
    import h5netcdf

    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        file.attrs[_VERSION] = FORMAT_VERSION
        for key, (dimensions, array) in variables.items():
            home, name = key.split("/")
            group = file[home] if home in file else file.create_group(home)
            for dimension, size in zip(dimensions, array.shape, strict=True):
                if dimension not in group.dimensions:
                    group.dimensions[dimension] = size
            variable, crc = group.create_variable(name, dimensions, array.dtype), 0
            for chain in range(len(array)) if home == "posterior" else [...]:  # to copy little
                variable[chain] = part = np.ascontiguousarray(array[chain])
                crc = _crc32(part, crc)
            variable.attrs["crc32"] = crc
        posterior = file["posterior"]
        posterior.attrs.update(
            inference_library="bayeslogit", inference_library_version=__version__
        )
        for name, given in labels.items():
            if (numbers := np.array(given)).dtype.kind in "if":
                posterior.create_variable(name, (name,), data=numbers)
            else:
                texts = np.array([str(label).replace("\0", " ") for label in given], object)
                posterior.create_variable(name, (name,), h5py.string_dtype(), texts)
    with atomic_path(path) as draft:
        draft.write_bytes(content.getvalue())


def _version(file: h5py.File) -> int:
    if _VERSION not in file.attrs:
        raise DataError("it was not written by bayeslogit. Save a fit with bl.save or --save.")
    version: int = np.asarray(file.attrs[_VERSION]).item()
    if version > FORMAT_VERSION:
        raise DataError(
            f"it has format version {version}, and bayeslogit {__version__} reads up to version "
            f"{FORMAT_VERSION}. Upgrade bayeslogit."
        )
    return version


def _crc32(array: Array, start: int = 0) -> int:
    return zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8), start)
