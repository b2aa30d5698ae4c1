"""Open files to read or write, through compression. Trouble never damages what was there."""

import bz2
import errno
import gzip
import io
import lzma
import os
import re
import secrets
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, TypeAlias

from fillin.core.errors import FillinError, listed, unknown
from fillin.core.messages import Argument
from fillin.core.wording import printable
from fillin.files.limits import check_unpacked_size

Target: TypeAlias = str | os.PathLike[str] | None

_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)
# For each extension: the first bytes of such a file, and what opens a stream of it in a mode.
_COMPRESSIONS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    ".gz": (rb"\x1f\x8b", lambda stream, mode: gzip.GzipFile("", mode, 4, stream, mtime=0)),
    ".bz2": (rb"BZh[1-9]1AY&SY", bz2.open),
    ".xz": (rb"\xfd7zXZ", lzma.open),
}
PACKED_EXTENSIONS = (*_COMPRESSIONS, ".zip")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


@dataclass(frozen=True)
class Packing:
    """How a table's bytes are stored.

    Attributes:
        extension: the compression's, or "" for none.
        member: the table's name in a zip.
        shared: whether that zip holds other files.
    """

    extension: str = ""
    member: str | None = None
    shared: bool = False


def is_standard(path: Target) -> bool:
    """Tell whether a path stands for standard input or output."""
    return path is None or path == "-"


def place_of(source: Any) -> Path | None:
    """Return where a path leads. Standard input and output, and open files, are nowhere."""
    is_path = isinstance(source, str | os.PathLike) and not is_standard(source)
    return Path(os.path.realpath(os.path.expanduser(source))) if is_path else None


def name_of(source: Any) -> str:
    """Name a source for a message."""
    if is_standard(source):
        return "standard input"
    return "the stream" if hasattr(source, "read") else str(source)


@contextmanager
def unpacked(source: Any, member: str | int | None = None) -> Iterator[tuple[IO[bytes], Packing]]:
    """Open a path, "-" or an open file as a seekable stream of its uncompressed bytes."""
    with as_damage(name_of(source), (*_DAMAGE, ValueError)), ExitStack() as stack:
        stream = stack.enter_context(_open(source))
        start, how = peek(stream), Packing()
        for extension, (magic, opened) in _COMPRESSIONS.items():
            if re.match(magic, start):
                stream, how = stack.enter_context(opened(stream, "rb")), Packing(extension)
        if start.startswith(b"PK\x03\x04"):
            archive = stack.enter_context(zipfile.ZipFile(stream))
            if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                how = _choose(archive, member)
                stream = stack.enter_context(archive.open(str(how.member)))
            stream.seek(0)
        yield stream, how


@contextmanager
def as_damage(what: str, kinds: Any = BaseException) -> Iterator[None]:
    """Turn a library's complaints of some kinds, or else of any, into ours."""
    try:
        yield
    except (FillinError, BrokenPipeError, KeyboardInterrupt, MemoryError, Warning):
        raise
    except kinds as error:  # A panic in Rust is not an Exception.
        reason = getattr(error, "strerror", None) or str(error).rstrip(".") or "it is damaged"
        raise FillinError(f"Cannot read {what}: {reason}.") from None


def chosen(names: Collection[str], wanted: str | int | None, kind: str) -> str:
    """Return the one of a file's tables that is wanted, or the only one."""
    if wanted is None and len(names) > 1:
        choice = Argument("sheet", next(iter(names)))
        raise FillinError(f"The file holds {listed(names)}. Choose one, as with ", choice, ".")
    for name in names:
        if wanted in (None, name, Path(name).name):
            return name
    raise unknown(kind, wanted, names)


def peek(stream: IO[bytes]) -> bytes:
    """Return a stream's first bytes, and leave it at its start."""
    start = stream.read(2**16)
    stream.seek(0)
    return start


def read_all(stream: IO[bytes], how: Packing) -> bytes:
    """Read a stream to its end, within the limit on what is unpacked."""
    if not how.extension:
        return stream.read()
    content = io.BytesIO()
    while piece := stream.read(2**24):
        check_unpacked_size(content.tell() + content.write(piece))
    return content.getvalue()


def check_writable(path: Target) -> None:
    """Refuse now a path that could not be written after long work."""
    if (target := place_of(path)) and not _is_device(path):
        with _reporting(path), _draft_of(target):
            pass


def check_apart(paths: Iterable[Target]) -> None:
    """Refuse to use one file for two things, or to write into a folder that is read."""
    seen: list[Path | None] = []
    for path in filter(None, paths):
        if (place := place_of(path)) in seen:
            name = "Standard output" if is_standard(path) else path
            raise FillinError(f"{name} is used for two things, and one would overwrite the other.")
        if place and any(folder in seen for folder in place.parents):
            raise FillinError(
                f"{path} is inside the folder that is read, and would be part of its table next "
                "time. Write it somewhere else."
            )
        seen.append(place)


@contextmanager
def replacing(path: Target) -> Iterator[IO[bytes]]:
    """Open a temporary file that takes the place of `path` once it is whole.

    None or "-" is standard output.
    """
    with _reporting(path):
        if (target := place_of(path)) is None:
            with _standard_output() as stream:
                yield _Terminal(stream) if sys.stdout.isatty() else stream
        elif _is_device(path):
            with open(os.path.expanduser(str(path)), "wb") as stream:
                yield stream
        else:
            with _draft_of(target) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
                stream.close()
                os.replace(stream.name, target)


@contextmanager
def packing(path: Target, how: Packing | None = None) -> Iterator[Any]:
    """Like `replacing`, and compress what is written: as told, or as the name's extension says."""
    name = Path(path or "-")
    how = how or Packing(name.suffix.lower())
    with replacing(path) as stream, ExitStack() as stack:
        if how.extension == ".zip":
            member = how.member or (name.stem if "." in name.stem else f"{name.stem}.csv")
            archive = stack.enter_context(zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED))
            stream = stack.enter_context(archive.open(member, "w", force_zip64=True))
        elif how.extension in _COMPRESSIONS:
            stream = stack.enter_context(_COMPRESSIONS[how.extension][1](stream, "wb"))
        yield stream


def write_text(text: str, path: Target) -> None:
    """Write a page or other text as UTF-8."""
    with packing(path) as stream:
        stream.write(text.encode())


def _open(source: Any) -> IO[bytes]:
    if is_standard(source):
        if sys.stdin.isatty():
            raise FillinError("Nothing is piped to standard input. Name a file.")
        return io.BytesIO(_piped(sys.stdin.buffer))
    if hasattr(source, "read"):
        content = source.read()
        return io.BytesIO(content.encode() if isinstance(content, str) else content)
    if not isinstance(source, str | os.PathLike):
        raise FillinError(f"Expected a path or an open file, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    try:
        return path.open("rb") if path.is_file() else io.BytesIO(path.read_bytes())
    except FileNotFoundError:
        raise FillinError(f"There is no file {source}.") from None


@lru_cache(1)
def _piped(stream: IO[bytes]) -> bytes:
    """Keep what was piped in, so that it can be read again as a file can."""
    return stream.read()


def _choose(archive: zipfile.ZipFile, member: str | int | None) -> Packing:
    files = [name for name in archive.namelist() if not name.endswith("/")]
    files = [name for name in files if not re.search(r"^__MACOSX|\.DS_Store$", name)]
    names = [name for name in files if not Path(name).name.startswith(".")]
    name = chosen(names, member if len(names) > 1 else None, "file in the zip called")
    return Packing(".zip", name, shared=len(files) > 1)


def _is_device(path: Target) -> bool:
    """Tell whether a path is a pipe or a device, which cannot be replaced."""
    name = os.path.expanduser(str(path))
    return os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))


@contextmanager
def _draft_of(target: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file beside the target, with its owner, group and permissions."""
    if target.is_dir():
        raise OSError("it is a folder. Name a file to write")
    if not target.parent.is_dir():
        raise OSError(f"there is no folder {target.parent}")
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError("permission denied")
    draft = target.with_name(f".fillin-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                old, new = target.stat(), draft.stat()
                try:
                    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
                        os.chown(draft, old.st_uid, old.st_gid)
                except PermissionError:
                    raise OSError("its owner or group would change. Name a new file") from None
                shutil.copystat(target, draft)
            yield stream
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _reporting(path: Target) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if is_standard(path) and error.errno == errno.EINVAL:  # Windows' word for a closed pipe.
            raise BrokenPipeError from error
        name = "standard output" if is_standard(path) else path
        raise FillinError(f"Cannot write {name}: {error.strerror or error}.") from error


def _standard_output() -> Any:
    """Open a buffer of our own. With PYTHONUNBUFFERED, Python's lets a write stop short."""
    sys.stdout.flush()
    try:
        return open(sys.stdout.fileno(), "wb", closefd=False)
    except io.UnsupportedOperation:
        return nullcontext(sys.stdout.buffer)


class _Terminal(io.BytesIO):
    """Standard output when a person is reading it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def write(self, content: Any) -> int:
        text = re.sub("\r\n?", "\n", str(content, "utf-8", "replace"))
        self._stream.write(printable(text, keep="\t\n").encode())
        return len(content)
