"""C++ symbols as a linker reports them, and patterns that find their definitions in source."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cxxfilt

from resolver import dtypes
from resolver.host import elf

# The wordings of GNU ld, gold, lld and mold.
_UNDEFINED = re.compile(
    r"undefined reference to [`'](.+)'$|undefined (?:hidden )?symbol: (.+)$"
    r"|hidden symbol [`'](.+)' is(?:n't| not) defined",
    re.MULTILINE,
)
_PREFIX = re.compile(r"(?:(?:vtable|typeinfo|typeinfo name|VTT) for |(?:non-)?virtual thunk to )")
_OPERATOR = re.compile(r"\boperator(?:\(\)|\[\]|[^\w\s(]+| \w+)")
_FUNDAMENTAL = {
    "int": "int32",
    "long": "int64",
    "long long": "int64",
    "short": "int16",
    "signed char": "int8",
    "unsigned int": "uint32",
    "unsigned long": "uint64",
    "unsigned long long": "uint64",
    "unsigned short": "uint16",
    "unsigned char": "uint8",
    "complex<float>": "complex64",
    "complex<double>": "complex128",
    "ResourceHandle": "resource",
    "tstring": "string",
}


@dataclass(frozen=True)
class Symbol:
    """A demangled name."""

    text: str

    @cached_property
    def _parsed(self) -> tuple[list[str], list[str]]:
        """The parts of the qualified name, and the template arguments within it."""
        text = _OPERATOR.sub("operator", _PREFIX.sub("", self.text))
        name, arguments, depth = "", [], 0
        for character in re.sub(r"\[abi:\w+\]", "", text):
            if character == "(" and depth == 0:
                break
            depth -= character in ">)"
            if depth == 0 and character not in "<>":
                name += character
            elif (depth, character) in ((0, "<"), (1, ",")):
                arguments.append("")
            elif depth:
                arguments[-1] += character
            depth += character in "<("
        # A template function's name follows its return type.
        return name.split()[-1].split("::"), [argument.strip() for argument in arguments]

    @property
    def names(self) -> list[str]:
        """The function or variable, after its class or namespace."""
        return self._parsed[0][-2:]

    @property
    def namespace(self) -> str:
        """The outermost namespace."""
        return self._parsed[0][0]

    @property
    def is_c(self) -> bool:
        return self.text.isidentifier()

    @property
    def arguments(self) -> list[str]:
        """The template arguments, as file names spell them: `float`, `int32`, `3`."""
        bare = (re.sub(r"^[\w:]*::", "", argument) for argument in self._parsed[1])
        return [_FUNDAMENTAL.get(word, word).lower().removesuffix("_t") for word in bare]

    @property
    def types(self) -> frozenset[str]:
        return frozenset(map(dtypes.from_spelling, self.arguments)) & set(dtypes.BY_NUMBER)

    def appears_in(self, text: str) -> bool:
        *scope, name = self.names
        # Another project may have a function of the same name, in a file that cannot be compiled.
        mentions = (f"namespace {self.namespace}", f"{self.namespace}::")
        if scope and not any(mention in text for mention in mentions):
            return False
        return name.lstrip("~") in text if name != "operator" else scope[-1] in text

    @cached_property
    def definition(self) -> re.Pattern[str]:
        """Matches what looks like the definition, or the explicit instantiation."""
        *scopes, name = map(re.escape, self.names)
        scope = scopes[-1] if scopes else name
        if self.arguments:
            owner = rf"(?:(?:struct|class)[\s\\]+[\w:]*\b{scope}|\b{scope}<[^;{{]*::[\s\\]*{name})"
            function = "" if name == "operator" else rf"|(?<!::)\b{name}|[a-z]::{name}"
            start = r"(?<!extern )\btemplate(?:[\s\\]+(?=[\w:])|\s*<>(?=[^;]*\{))"
            return re.compile(rf"{start}[^;{{(]*?(?:{owner}{function})\s*[<(]")
        if _PREFIX.match(self.text) and "(" not in self.text:
            return re.compile(rf"^(?!\s|//).*\b{name}::~?\w+\(", re.MULTILINE)
        body = r"[^;{]*\{" if "(" in self.text else r"[^(]"
        if self.is_c:
            # A name in C does not tell a function from a variable.
            body = r"\s*(?:\([^;{]*\{|[=\[])"
        member = rf"\b{scope}::\s*{name}\b{body}"
        in_class = scopes and not scope[:1].islower()
        free = member if in_class else rf"(?<![\w:.>]){name}\b{body}"
        return re.compile(
            rf"^(?![\s#]|//|static |extern |using )[^(\n]*?(?:{member}|{free})", re.MULTILINE
        )


def undefined_symbols(log: str) -> list[Symbol]:
    names = {"".join(groups).strip() for groups in _UNDEFINED.findall(log)}
    return [Symbol(name) for name in sorted(names)]


def unresolved_symbols(library: Path, companions: Iterable[Path] = ()) -> list[Symbol]:
    """What a trial link left undefined, and the libraries beside it do not define either."""
    with elf.opened(library) as file:
        names = file.unresolved
    for companion in companions:
        with elf.opened(companion) as file:
            names -= file.exported_among(names)
    return [Symbol(cxxfilt.demangle(name)) for name in sorted(names)]
