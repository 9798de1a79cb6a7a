"""Finding files, naming them in errors, and replacing them safely."""

import glob
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast

import h5py

type PathLike = str | os.PathLike[str]

UNKNOWN_FORMAT = (
    "neither a known binary format nor a table in UTF-8 text. The formats are CSV, TSV and other "
    "delimited or fixed-width text, ECSV, IPAC, CDS, VOTable, FITS, HDF5, NetCDF, Parquet and "
    "Feather."
)
_EVENT_NAME = re.compile(r"(?<![A-Za-z])(GW\d{6}(_\d{6})?|M?S\d{6}[a-z]{1,3})(?![a-z\d])")
_SUFFIXES = re.compile(r"(_result|\.multiorder)?(\.[a-z]\w{0,4})??(\.gz)?(,\d+)?$", re.IGNORECASE)
_GZIP = b"\x1f\x8b"
_PICKLES = tuple(b"\x80" + bytes([protocol]) for protocol in range(2, 6))


def find_files(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files meant by a path, a folder, a glob or a list of those."""
    if not isinstance(paths, str | os.PathLike):
        return [file for path in paths for file in find_files(path)]
    path = Path(paths).expanduser()
    if path.is_file():
        return [path]
    pattern = f"{glob.escape(str(path))}/*" if path.is_dir() else str(path)
    files = sorted(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207
    if not files:
        raise FileNotFoundError(f"{paths}: no such file, or nothing in it.")
    return files


def event_name(path: Path) -> str:
    """The GW or superevent name in a file's name, or else that name without its endings.

    >>> event_name(Path("IGWN-v2-GW191103_012549_mixed.h5")), event_name(Path("run.2.fits.gz"))
    ('GW191103_012549', 'run.2')
    """
    found = _EVENT_NAME.search(path.name)
    return found.group() if found else _SUFFIXES.sub("", path.name, count=1)


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == _GZIP


def open_binary(path: Path) -> IO[bytes]:
    """The file's content, gzipped or not. A pickle is refused."""
    with path.open("rb") as file:
        if file.read(2) in _PICKLES:
            raise ValueError("this is a pickle, which could run code when opened. Save it as HDF5.")
    return cast(IO[bytes], gzip.open(path)) if is_gzipped(path) else path.open("rb")


def open_text(path: Path) -> IO[str]:
    return io.TextIOWrapper(open_binary(path), encoding="utf-8-sig")


@contextmanager
def blamed_on(path: PathLike) -> Iterator[None]:
    """Put the file's name in front of any complaint about its content."""
    try:
        yield
    except (FileNotFoundError, PermissionError):
        raise
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: {UNKNOWN_FORMAT}") from error
    except (EOFError, zlib.error) as error:
        raise ValueError(f"{path}: it is cut short or damaged: {error}") from error
    except (KeyError, OSError, TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path that takes the place of `path` only once it is fully written."""
    target = Path(path).expanduser()
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".writing-") as folder:
            scratch = Path(folder) / target.name
            yield scratch
            # Network file systems report a full disk only now.
            with scratch.open("r+b") as file:
                os.fsync(file)
            scratch.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        problem = f"{error.strerror}. Nothing was written, and any earlier file is as it was"
        raise OSError(error.errno, problem, str(target)) from None


@contextmanager
def writing_hdf5(path: PathLike) -> Iterator[h5py.File]:
    """A new HDF5 file, which keeps its items' order and replaces `path` once it is complete.

    It is built in memory, because HDF5 cannot close a file on a full disk and crashes at exit.
    """
    with replacing(path) as scratch:
        image = io.BytesIO()
        with h5py.File(image, "w", track_order=True) as file:
            yield file
        # Not getbuffer: that view, left in a traceback, crashes Python 3.12 at exit.
        scratch.write_bytes(image.getvalue())
