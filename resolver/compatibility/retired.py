"""Released functions that resolver itself no longer calls."""

from resolver.system.files import encoding_of


def detect_encoding(head: bytes) -> tuple[str, bytes]:
    """The encoding of a text that starts with `head`, and its byte-order mark, if it has one."""
    codec = encoding_of(head)
    if codec in ("utf-16", "utf-32"):
        codec += "-le" if head.startswith(b"\xff\xfe") else "-be"
    encoding = codec.removesuffix("-sig")
    mark = "\ufeff".encode(encoding)
    return encoding, mark if head.startswith(mark) else b""
