"""Finding files, naming them in errors, and replacing them safely."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

type PathLike = str | os.PathLike[str]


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


@contextmanager
def blamed_on(path: PathLike) -> Iterator[None]:
    """Put the file's name in front of any complaint about its content."""
    try:
        yield
    except (FileNotFoundError, PermissionError):
        raise
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: neither a known binary format nor UTF-8 text.") from error
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path that takes the place of `path` only once it is fully written."""
    target = Path(path).expanduser()
    with TemporaryDirectory(dir=target.parent, prefix=".writing-") as folder:
        scratch = Path(folder) / target.name
        yield scratch
        scratch.replace(target)
