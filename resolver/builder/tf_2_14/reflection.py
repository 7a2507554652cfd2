"""Protobuf's reflection, which only the ops that decode or encode any message need."""

import re
from functools import partial
from pathlib import Path

from resolver.builder.compile.core_package import PACKAGE, OptionalLibrary
from resolver.builder.tf_2_14 import layout, third_party, tuning
from resolver.builder.tf_2_14.batching import LIBRARY_BATCH, batches
from resolver.builder.toolchain.compilers import Compiler
from resolver.host.quoting import string_literal
from resolver.host.resources import native_files
from resolver.host.templates import render
from resolver.index.tree.sources import Sources
from resolver.plan import Plan

USER = "tensorflow/core/util/proto/descriptors.h"
"""The header that the files which need reflection include."""

_FOLDER = "reflection"
_REGISTRY = "tensorflow/core/util/proto/descriptor_pool_registry.h"
_GENERATOR_ONLY = re.compile(r"/compiler/(?!importer|parser)")
_COMMENT_LINE = re.compile(r"^\s*//.*\n", re.MULTILINE)
_PROTO_PACKAGE = re.compile(r"^package ([\w.]+);", re.MULTILINE)
_OUTER_MESSAGE = re.compile(r"^message (\w+)", re.MULTILINE)


def library(plan: Plan, sources: Sources, compiler: Compiler) -> OptionalLibrary:
    return OptionalLibrary(f"//{PACKAGE}/{_FOLDER}", partial(_files, plan, sources, compiler))


def _files(plan: Plan, sources: Sources, compiler: Compiler) -> dict[str, str | Path]:
    protobuf = third_party.PROTOBUF.artifact.folder
    full = set(third_party.generator_sources(protobuf)) - set(third_party.lite_sources(protobuf))
    together = batches(_FOLDER, (s for s in full if not _GENERATOR_ONLY.search(s)), LIBRARY_BATCH)
    texts = proto_files(plan, sources, protobuf)
    files: dict[str, str | Path] = {
        **{batch.file: batch.text(protobuf) for batch in together},
        **{f"include/{n}": sources.tree / n for n in (_REGISTRY, *sources.includes(_REGISTRY))},
        "local_descriptors.cc": native_files("optional")["local_descriptors.cc"],
        "proto_files.inc": "".join(
            f"{{{string_literal(name)}, {string_literal(text)}}},\n" for name, text in texts.items()
        ),
        "BUILD": render(
            "optional/reflection.BUILD.j2",
            batches=together,
            copts=(*tuning.copts(compiler), *tuning.small(compiler)),
            runtime_package=PACKAGE,
        ),
    }
    return {f"{_FOLDER}/{name}": content for name, content in files.items()}


def proto_files(plan: Plan, sources: Sources, protobuf: Path) -> dict[str, str]:
    """The texts of TensorFlow's and protobuf's own files that define the models' messages."""
    settings = (variant for each in plan.provisions for variant in each.need.variants)
    wanted = tuple(f"{each['message_type']}." for each in settings if "message_type" in each)
    places = ((sources.tree, "tensorflow/**/*.proto"), (protobuf / "src", "google/**/*.proto"))
    texts = {
        path.relative_to(root).as_posix(): _COMMENT_LINE.sub("", path.read_text(errors="replace"))
        for root, pattern in places
        for path in root.glob(pattern)
    }

    def is_wanted(text: str) -> bool:
        scope = "".join(f"{package}." for package in _PROTO_PACKAGE.findall(text))
        declared = tuple(f"{scope}{name}." for name in _OUTER_MESSAGE.findall(text))
        return any(name.startswith(declared) for name in wanted)

    stems = [name.removesuffix(".proto") for name, text in texts.items() if is_wanted(text)]
    return {name: texts[name] for name in layout.with_imports(stems, sources, protobuf)}
