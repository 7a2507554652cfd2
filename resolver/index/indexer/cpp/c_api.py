"""Registrations made through TensorFlow's C API, restated as the builder chains of C++."""

import re
from collections.abc import Iterator

from resolver.index.indexer.cpp.text import Call, NotUnderstood, arguments, chain, literal_value

_OP_CALLS = {"AddAttr": "Attr", "AddInput": "Input", "AddOutput": "Output"}
_TEMPLATE = re.compile(r"template\s*<\s*(?:typename|class)\s+(\w+)\s*>[\w\s]*?\b(\w+)\s*\(\)\s*\{")


def kernels(text: str) -> Iterator[tuple[list[Call], str]]:
    """Each kernel's chain and class string. A function template gives one for each use."""
    guards = {literal_value(name) for name in re.findall(r"resolver_guard\((.*?)\)", text)}
    for start, block in _blocks(text, "TF_NewKernelBuilder", "TF_RegisterKernelBuilder"):
        for instance in _instances(text, start, block):
            calls, name = [], None
            for call in _calls(instance, r"TF_(?:New|Register)?KernelBuilder\w*"):
                if call.name == "TF_NewKernelBuilder":
                    calls += [
                        Call("Name", "", call.arguments),
                        Call("Device", "", call.arguments[1:]),
                    ]
                elif call.name == "TF_RegisterKernelBuilder":
                    name = literal_value(call.arguments[0])
                else:
                    calls.append(Call(call.name.rpartition("_")[2], "", call.arguments[1:]))
            if len(guards) == 1:
                name = next(iter(guards))
            yield calls, name or ""


def ops(text: str) -> Iterator[list[Call]]:
    for _, block in _blocks(text, "TF_NewOpDefinitionBuilder", "TF_RegisterOpDefinition"):
        first, *rest = _calls(block, r"TF_(?:New)?OpDefinitionBuilder\w*")
        calls = [first]
        for call in rest:
            name = call.name.removeprefix("TF_OpDefinitionBuilder")
            if name != "SetIsStateful" or call.arguments[1] == "true":
                calls.append(Call(_OP_CALLS.get(name, name), "", call.arguments[1:]))
        yield calls


def _blocks(text: str, opener: str, closer: str) -> Iterator[tuple[int, str]]:
    """The text from each use of `opener` to the end of the next call of `closer`."""
    for match in re.finditer(rf"=\s*{opener}\s*\(", text):
        end = re.compile(rf"{closer}\s*\(").search(text, match.end())
        if not end:
            raise NotUnderstood(f"{opener} has no {closer} after it")
        yield match.start(), text[match.start() : arguments(text, end.end())[1]]


def _calls(block: str, names: str) -> list[Call]:
    return [next(chain(block, match.start())) for match in re.finditer(rf"\b{names}\s*\(", block)]


def _instances(text: str, start: int, block: str) -> list[str]:
    for template in _TEMPLATE.finditer(text, 0, start):
        if arguments(text, template.end())[1] > start:
            parameter, function = template.groups()
            uses = re.findall(rf"\b{function}\s*<([^;]+)>\s*\(\)\s*;", text)
            return [re.sub(rf"<\s*{parameter}\s*>", f"<{use}>", block) for use in uses]
    return [block]
