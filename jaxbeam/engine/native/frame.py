"""The call frame of XLA's foreign function interface, as in jaxlib's xla/ffi/api/c_api.h.

Every offset that native code relies on is here. `mismatch` compares them with a frame that XLA really sends.
"""

from ctypes import POINTER, Structure, c_int, c_int64, c_size_t, c_uint32, c_void_p, cast, sizeof
from typing import Any

from .assembler import Assembler, Value, constant

MAJOR, MINOR = 0, 3  # the version that these structures follow; later minor ones have only added to them
_METADATA, _EXECUTE = 1, 3  # an extension's type, and a stage
_HEAD: list[Any] = [("struct_size", c_size_t), ("extension", c_void_p)]


class Version(Structure):
    _fields_ = [*_HEAD, ("major", c_int), ("minor", c_int)]


class Api(Structure):
    _fields_ = [*_HEAD, ("version", Version)]


class Metadata(Structure):
    _fields_ = [("struct_size", c_size_t), ("version", Version), ("traits", c_uint32)]


class Extension(Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("type", c_int),
        ("next", c_void_p),
        ("metadata", POINTER(Metadata)),
    ]


class Buffer(Structure):
    _fields_ = [*_HEAD, ("dtype", c_int), ("data", c_void_p), ("rank", c_int64), ("dims", POINTER(c_int64))]


class Buffers(Structure):
    _fields_ = [*_HEAD, ("size", c_int64), ("types", c_void_p), ("items", POINTER(POINTER(Buffer)))]


class Frame(Structure):
    _fields_ = [
        *_HEAD, ("api", POINTER(Api)), ("context", c_void_p), ("stage", c_int),
        ("args", Buffers), ("rets", Buffers)
    ]  # fmt: skip


def buffer_addresses(code: Assembler, frame: Value, arguments: int, results: int) -> list[Value]:
    """Writes a handler's opening: it tells XLA its version when asked, and otherwise finds its buffers."""

    def pointer(base: Value, offset: int) -> Value:
        return code.load(code.offset(base, "i8", offset), "ptr")

    extension = pointer(frame, Frame.extension.offset)
    extended = code.begin_if_any(code.binary("icmp ne", extension, Value("null", "ptr")))
    kind = code.load(code.offset(extension, "i8", Extension.type.offset), "i32")
    asked = code.begin_if_any(code.binary("icmp eq", kind, _METADATA))
    metadata, version = pointer(extension, Extension.metadata.offset), Metadata.version.offset
    answers = {
        version + Version.major.offset: MAJOR,
        version + Version.minor.offset: MINOR,
        Metadata.traits.offset: 0,
    }
    for offset, number in answers.items():
        code.store(constant(number, "i32"), code.offset(metadata, "i8", offset))
    code.lines += ["ret ptr null", "answered:"]
    code.end_if(asked)
    code.end_if(extended)
    addresses = []
    for group, count in ((Frame.args, arguments), (Frame.rets, results)):
        items = pointer(frame, group.offset + Buffers.items.offset)
        addresses += [pointer(pointer(items, sizeof(c_void_p) * n), Buffer.data.offset) for n in range(count)]
    return addresses


def answer_version(frame: Frame) -> bool:
    """The same answer from Python. False if XLA did not ask."""
    extension = cast(frame.extension, POINTER(Extension))
    if not extension or extension.contents.type != _METADATA:
        return False
    metadata = extension.contents.metadata.contents
    metadata.version.major, metadata.version.minor, metadata.traits = MAJOR, MINOR, 0
    return True


def mismatch(frame: Frame, length: int) -> str:
    """What is wrong with a frame for one argument and one result, each a vector of this length."""
    version = frame.api.contents.version
    if version.major != MAJOR or version.minor < MINOR:
        return f"XLA's interface has version {version.major}.{version.minor}, not {MAJOR}.{MINOR} or later"
    if frame.struct_size < sizeof(Frame) or frame.stage != _EXECUTE:
        return "XLA's call frame has changed"
    for group in (frame.args, frame.rets):
        if group.struct_size != sizeof(Buffers) or group.size != 1:
            return "XLA's lists of buffers have changed"
        buffer = group.items[0].contents
        if buffer.struct_size < sizeof(Buffer) or (buffer.rank, buffer.dims[0]) != (1, length):
            return "XLA's buffers have changed"
    return ""
