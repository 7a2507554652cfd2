"""Opens a model, detects its format from its content, and reads its graphs."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from resolver.errors import InputError
from resolver.host.files import decode, encoding_of, unreadable
from resolver.model import location, protos, text_schema, tflite, unsupported
from resolver.model.graph import Graph
from resolver.model.wire import Malformed, OverLimit, Source

MAX_TEXT_BYTES = 1 << 30
MAX_PIPE_BYTES = 4 << 30
_HEAD = 1 << 12
_COMMENTED_HEAD = 1 << 20


def read_model(path: str) -> tuple[str, list[Graph]]:
    """A model's format and its graphs. `-` is standard input."""
    try:
        file, notes = location.model_file(path)
        with _seekable(file) as stream:
            kind, graphs = _read_file_or_archive(file, stream, notes)
        graphs[0].notes += notes
        return kind, graphs
    except FileNotFoundError as error:
        raise unsupported.missing(path) from error
    except OSError as error:
        raise unreadable(path, error) from error
    except Malformed as error:
        raise unsupported.unrecognised(path, error) from error
    except OverLimit as error:
        raise InputError(
            f"{path}: over a limit: {error}", "Check that this is the model you meant."
        ) from error


def _read_file_or_archive(
    path: str, stream: IO[bytes], notes: list[str]
) -> tuple[str, list[Graph]]:
    """Read a file, or the model inside it if it is an archive."""
    if not location.is_archive(stream):
        return _read(path, stream)
    from resolver.model.archives import unpacked_graph

    with unpacked_graph(path, stream) as (name, member, remarks):
        notes += remarks
        return _read(f"{path}: {name}", member)


@contextmanager
def _seekable(path: str) -> Iterator[IO[bytes]]:
    """The file itself, or a temporary copy of what a pipe gives."""
    with open(0 if path == "-" else path, "rb", 0, closefd=path != "-") as stream:
        if stream.seekable():
            yield stream
            return
        import tempfile  # Slow to load, and pipes are rare.

        with tempfile.TemporaryFile() as copy:
            while chunk := stream.read(1 << 20):
                copy.write(chunk)
                if copy.tell() > MAX_PIPE_BYTES:
                    raise OverLimit(f"a pipe may carry {MAX_PIPE_BYTES >> 30} GiB; give a file")
            copy.flush()
            yield copy


def _read(path: str, stream: IO[bytes]) -> tuple[str, list[Graph]]:
    source = Source(stream)
    head = source.read(0, _HEAD)
    if decode(head).lstrip().startswith("#"):
        head = source.read(0, _COMMENTED_HEAD)
    if package := protos.memmapped_graph(source):
        kind, graphs = "memmapped", protos.read_graphs(package, "graphdef")
    elif head[4:8] == tflite.MAGIC:
        return "tflite", [tflite.read_graph(source)]
    elif kind := _text_kind(decode(head)):
        binary = Source(io.BytesIO(_from_text(stream, source.size, head, kind)))
        kind, graphs = kind + "_text", protos.read_graphs(binary.whole(), kind)
    else:
        try:
            kind = protos.identify(source.whole())
            graphs = _with_nodes(protos.read_graphs(source.whole(), kind))
        except Malformed:
            unsupported.reject_known_format(path, source)
            raise
    return kind, _with_nodes(graphs)


def _with_nodes(graphs: list[Graph]) -> list[Graph]:
    if not any(g.nodes or any(f.nodes for f in g.functions.values()) for g in graphs):
        raise Malformed("it holds no node")
    return graphs


def _text_kind(head: str) -> str:
    """Which message a text starts with, or "" if it is not a text model."""
    first = re.match(r"([a-z_]+)\s*[:{<\[]", re.sub(r"#[^\r\n]*", "", head).lstrip())
    return text_schema.ROOTS.get(first[1], "") if first else ""


def _from_text(stream: IO[bytes], size: int, head: bytes, kind: str) -> bytes:
    from resolver.model.text import to_binary

    if size > MAX_TEXT_BYTES:
        raise OverLimit(f"a text graph may have {MAX_TEXT_BYTES >> 20} MiB; save it as binary")
    with open(stream.fileno(), encoding=encoding_of(head), errors="replace", closefd=False) as text:
        text.seek(0)
        return to_binary(text, kind)
