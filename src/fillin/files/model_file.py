"""The file of a saved model: a zip of one JSON document and NumPy arrays, with no pickle.

`model.json` lists records, each after those that it holds, with the model itself last. A value
that JSON lacks is an object with one key, which names its type. A file of an earlier format is
migrated while it is still plain values. From format 2, `checksums.txt` shows any later edit.
"""

import json
import pkgutil
import re
import zipfile
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from typing import Any

import numpy as np

import fillin
from fillin.core import soundness
from fillin.core.errors import FillinError
from fillin.core.records import RECORD_TYPES, Record, Stored
from fillin.files import scalars
from fillin.files.limits import check_unpacked_size
from fillin.files.migrations import FORMAT, migrate
from fillin.files.streams import Target, replacing

_DOCUMENT, _CHECKSUMS = "model.json", "checksums.txt"
_OWN_MODULE = re.compile(r"fillin(?!\.(cli|report)\b)(\.[a-z]\w*)+")
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_LEAST_COMPRESSION = 1


def write_record(record: Record, path: Target) -> None:
    """Save a record and all that it holds."""
    packer = _Packer()
    packer.pack(record)
    document = {"format": FORMAT, "fillin": version("fillin"), "records": packer.records}
    with (
        replacing(path) as stream,
        zipfile.ZipFile(
            stream, "w", zipfile.ZIP_DEFLATED, compresslevel=_LEAST_COMPRESSION
        ) as file,
    ):
        with file.open(_DOCUMENT, "w") as member:
            member.write(json.dumps(document, allow_nan=False, separators=(",", ":")).encode())
        for number, array in enumerate(packer.arrays):
            with file.open(f"{number}.npy", "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        file.writestr(zipfile.ZipInfo(_CHECKSUMS), _checksums(file))


def _checksums(file: zipfile.ZipFile) -> bytes:
    """List the zip's own checksums, which a program that edits a member would just renew."""
    members = [each for each in file.infolist() if each.filename != _CHECKSUMS]
    return "".join(sorted(f"{each.filename} {each.CRC:08x}\n" for each in members)).encode()


def read_record(path: Any) -> Record:
    """Load a record. Nothing is built but plain values, arrays and fillin's own records."""
    try:
        with zipfile.ZipFile(path) as file:
            check_unpacked_size(sum(member.file_size for member in file.infolist()), copies=1)
            document = json.loads(file.read(_DOCUMENT))
            if document["format"] > FORMAT:
                raise _NewerError
            has_checksums = document["format"] > 1 or _CHECKSUMS in file.namelist()
            if has_checksums and file.read(_CHECKSUMS) != _checksums(file):
                raise soundness.UnsoundError("a member was changed after it was saved")
            stored = _Unpacker(file).unpack_all(document["records"])
            migrate(stored, document["format"])
            record: Record = _built(stored, {})
            soundness.check(record)
            return record
    except FileNotFoundError:
        raise FillinError(f"There is no file {path}.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise FillinError(f"Cannot read {path}: {error.strerror}.") from None
    except _NewerError:
        raise FillinError(
            f"{path} was saved by a newer fillin than this one, {version('fillin')}. Upgrade it."
        ) from None
    except Exception as error:  # A damaged file can go wrong in any way at all.
        raise FillinError(f"{path} is damaged, or is not a model that fillin saved.") from error


class _NewerError(Exception):
    """The file names a format, a record or a field that this release does not know."""


class _Packer:
    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []
        self.arrays: list[Any] = []
        # What is referred to twice is stored once. Holding the object keeps its id its own.
        self._seen: dict[int, tuple[Any, Any]] = {}

    def pack(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float and np.isfinite(value):
            return value
        if isinstance(value, Record | np.ndarray):
            if id(value) not in self._seen:
                store = self._record if isinstance(value, Record) else self._array
                self._seen[id(value)] = value, store(value)
            return self._seen[id(value)][1]
        if type(value) is list:
            return [self.pack(item) for item in value]
        if isinstance(value, dict):
            return {"dict": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
        for name, collection in _COLLECTIONS.items():
            if isinstance(value, collection):
                return {name: [self.pack(item) for item in value]}
        name, parts = scalars.take_apart(value)
        return {name: [self.pack(part) for part in parts]}

    def _record(self, record: Any) -> Any:
        kind = type(record)
        if RECORD_TYPES.get(kind.saved_as) is not kind:
            raise FillinError(f"Only fillin's own methods can be saved, not {kind.__name__}.")
        values = {
            saved: self.pack(getattr(record, field.name))
            for saved, field in kind.saved_fields().items()
        }
        self.records.append({"class": kind.saved_as, "module": kind.__module__, "fields": values})
        return {"record": [len(self.records) - 1]}

    def _array(self, array: Any) -> Any:
        if array.dtype == object:
            return {"objects": [list(array.shape), [self.pack(item) for item in array.flat]]}
        self.arrays.append(array)
        return {"array": [len(self.arrays) - 1]}


class _Unpacker:
    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        self._records: list[Stored] = []
        self._arrays: dict[int, Any] = {}

    def unpack_all(self, entries: list[Any]) -> Stored:
        for entry in entries:
            values = {name: self._unpack(value) for name, value in entry["fields"].items()}
            self._records.append(Stored(entry["class"], values, entry["module"]))
        return self._records[-1]

    def _unpack(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._unpack(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((name, packed),) = value.items()
        parts = self._unpack(packed)
        if name == "record":
            return self._records[parts[0]]
        if name == "array":
            return self._array(parts[0])
        if name == "objects":
            return np.fromiter(parts[1], object, len(parts[1])).reshape(parts[0])
        if name == "dict":
            return dict(parts)
        return _COLLECTIONS[name](parts) if name in _COLLECTIONS else scalars.rebuild(name, parts)

    def _array(self, number: int) -> Any:
        if number not in self._arrays:
            with self._file.open(f"{number}.npy") as member:
                self._arrays[number] = np.lib.format.read_array(member, allow_pickle=False)
                member.read()  # The checksum is tested at the end of the member.
        return self._arrays[number]


def _built(value: Any, made: dict[Stored, Record]) -> Any:
    """Turn what is stored into records. One that is held twice is built once."""
    if type(value) in (list, tuple):
        return type(value)(_built(item, made) for item in value)
    if type(value) is dict:
        return {key: _built(item, made) for key, item in value.items()}
    if not isinstance(value, Stored):
        return value
    if value not in made:
        kind = _record_class(value.name, value.module)
        known, arguments = kind.saved_fields(), {}
        if not value.fields.keys() <= known.keys():
            raise _NewerError
        for name, item in value.fields.items():
            arguments[known[name].name] = _built(item, made)
        made[value] = kind(**arguments)
    return made[value]


def _record_class(name: str, module: str) -> type[Record]:
    """Find a class by its name. The module is only a hint, since a class may move."""
    if name not in RECORD_TYPES and _OWN_MODULE.fullmatch(module):
        with suppress(ImportError):
            import_module(module)
    if name not in RECORD_TYPES:
        for found in pkgutil.walk_packages(fillin.__path__, "fillin."):
            if _OWN_MODULE.fullmatch(found.name) and name not in RECORD_TYPES:
                with suppress(ImportError):
                    import_module(found.name)
    if name not in RECORD_TYPES:
        raise _NewerError
    return RECORD_TYPES[name]
