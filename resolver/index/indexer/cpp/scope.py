"""The values of the constants, helper functions and type names that a registration mentions."""

import re
from collections.abc import Iterator

from resolver import dtypes
from resolver.index.indexer.cpp.sources import Sources
from resolver.index.indexer.cpp.text import STRING, NotUnderstood, arguments, literal_value

_CPP_TYPES = {
    **{name.removeprefix("DT_").lower(): name for name in dtypes.BY_NUMBER},
    **{
        f"{u}int{bits}_t": f"DT_{u.upper()}INT{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)
    },
    "int": "DT_INT32",
    "longlong": "DT_INT64",
    "tstring": "DT_STRING",
    "complex<float>": "DT_COMPLEX64",
    "complex<double>": "DT_COMPLEX128",
    "ResourceHandle": "DT_RESOURCE",
    "Variant": "DT_VARIANT",
}
_EXPRESSION = rf"((?:{STRING}|[^;\"])+);"
_MAX_DEPTH = 8


class Scope:
    """Evaluates names using one preprocessed file, its headers, and their source files."""

    def __init__(self, sources: Sources, path: str, text: str) -> None:
        self._sources = sources
        self._path = path
        self._text = text
        self._strings: dict[str, str] = {}

    def string(self, expression: str, depth: int = 0) -> str:
        """The value of a string expression."""
        expression = expression.strip()
        if expression not in self._strings:
            if depth > _MAX_DEPTH:
                raise NotUnderstood(f"cannot evaluate `{expression[:80]}`")
            self._strings[expression] = self._evaluate(expression, depth + 1)
        return self._strings[expression]

    def _evaluate(self, expression: str, depth: int) -> str:
        if (value := literal_value(expression)) is not None:
            return value
        if wrapped := re.fullmatch(r"(.*)\.(?:c_str|data)\(\)", expression, re.S):
            return self.string(wrapped[1], depth)
        if call := re.match(
            r"(?:[\w:]*(?:StrCat|string|string_view|StringPiece))?\s*\(", expression
        ):
            parts, end = arguments(expression, call.end())
            if rest := expression[end:].strip():
                parts.append(rest.removeprefix("+"))
            return "".join(self.string(part, depth) for part in parts)
        name = re.fullmatch(r"(?:::)?(?:(\w+)\s*::\s*)*(\w+)\s*(\(\s*\))?", expression)
        if not name:
            raise NotUnderstood(f"cannot evaluate `{expression[:80]}`")
        owner, member, called = name.groups()
        if called:
            pattern = rf"{member}\(\)\s*\{{\s*return\b{_EXPRESSION}"
        else:
            pattern = rf"{member}\s*(?:\[\d*\]\s*)?=(?!=){_EXPRESSION}"
        return self.string(self._find(pattern, member, owner), depth)

    def device(self, expression: str) -> str:
        if known := re.fullmatch(r"[\w:]*\bDEVICE_(\w+)", expression):
            return known[1]
        return self.string(expression)

    def dtype(self, spelling: str, depth: int = 0) -> str:
        """The dtype of a C++ type."""
        name = re.sub(r"\w*::|\s", "", spelling)
        if enumerator := re.search(r"EnumToDataType<(DT_\w+)>", re.sub(r"\s", "", spelling)):
            return enumerator[1]
        if name in _CPP_TYPES:
            return _CPP_TYPES[name]
        if not name.isidentifier() or depth > _MAX_DEPTH:
            raise NotUnderstood(f"`{spelling}` is not a known dtype")
        pattern = rf"using\s+{name}\s*=([^;]+);|typedef\s+([^;]+?)\s+{name}\s*;"
        return self.dtype(self._find(pattern, name, None), depth + 1)

    def dtypes(self, expression: str, depth: int = 0) -> list[str]:
        """The dtypes of `DT_FLOAT`, `{DT_FLOAT, DT_HALF}` or `DataTypeToEnum<float>::v()`."""
        found = [
            named or self.dtype(spelled)
            for named, spelled in re.findall(
                r"\b(DT_\w+)|DataTypeToEnum\s*<(.+?)>\s*::\s*v", expression
            )
        ]
        if enumerator := re.fullmatch(r"TF_([A-Z0-9_]+)", expression):
            return ["DT_" + enumerator[1]]
        name = expression.rpartition("::")[2]
        if not found and name.isidentifier() and depth < _MAX_DEPTH:
            pattern = rf"{name}\s*(?:\[\d*\]\s*)?=?\s*([{{(]?[^;]*?DT_[^;]+);"
            return self.dtypes(self._find(pattern, name, None), depth + 1)
        if not found:
            raise NotUnderstood(f"`{expression[:80]}` is not a known dtype")
        return found

    def _find(self, pattern: str, name: str, owner: str | None) -> str:
        """The first group of the nearest definition. One inside class `owner` is preferred."""
        definition = re.compile(pattern)
        inside = re.compile(rf"(?:class|struct|namespace)\s+{owner}\b[^;{{]*\{{")
        fallback = ""
        for text in self._texts():
            if name not in text:
                continue
            scope = inside.search(text) if owner else None
            for match in definition.finditer(text, scope.end() if scope else 0):
                if re.match(r"\w", text[match.start() - 1 : match.start()]):
                    continue
                value = next(group for group in match.groups() if group)
                if scope or not owner:
                    return value
                fallback = fallback or value
        if not fallback:
            raise NotUnderstood(f"cannot find the value of `{name}`")
        return fallback

    def _texts(self) -> Iterator[str]:
        yield self._text
        for header in self._sources.reachable(self._path):
            if header != self._path:
                yield self._sources.code(header)
        for header in self._sources.reachable(self._path):
            source = header.removesuffix(".h") + ".cc"
            if self._sources.exists(source):
                yield self._sources.code(source)
