"""What a MetaGraphDef says about its graph: tags, signatures, and what a loader runs.

The numbers are the field numbers of TensorFlow's meta_graph.proto and saver.proto.
"""

from collections.abc import Iterator

from resolver.model.graph import Graph, Signature, node_name
from resolver.model.wire import Span, as_span, as_text

_INFO, _SAVER, _COLLECTION, _SIGNATURE = 1, 3, 4, 5
_TAGS, _VERSION = 4, 5
_RESTORE_OP = 3
_INPUTS, _OUTPUTS = 1, 2
_NAME, _SPARSE, _COMPOSITE, _COMPONENTS = 1, 4, 5, 2
_INIT_SIGNATURE = "__saved_model_init_op"
_TRAIN_SIGNATURE = "__saved_model_train_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "table_initializer")


def read_details(message: Span, graph: Graph) -> None:
    """Store a MetaGraphDef's tags, version, signatures and setup nodes in `graph`."""
    restore: list[str] = []
    initializers: list[str] = []
    for number, value in message.fields():
        if number == _INFO:
            graph.tags = tuple(_texts(as_span(value), _TAGS))
            graph.tensorflow_version = "".join(_texts(as_span(value), _VERSION)[-1:])
        elif number == _SAVER:
            restore = _texts(as_span(value), _RESTORE_OP)
        elif number == _COLLECTION:
            for key, collection in _entry(as_span(value)):
                if key in _INIT_COLLECTIONS:
                    initializers += [n for nodes in collection.each(1) for n in _texts(nodes, 1)]
        elif number == _SIGNATURE:
            for key, definition in _entry(as_span(value)):
                signature = Signature(
                    key, _tensors(definition, _INPUTS), _tensors(definition, _OUTPUTS)
                )
                if key == _INIT_SIGNATURE:
                    initializers += [tensor for _, tensor in signature.outputs]
                elif key != _TRAIN_SIGNATURE:
                    graph.signatures[key] = signature
    graph.setup = list(dict.fromkeys(node_name(name) for name in restore + initializers if name))


def _texts(message: Span, number: int) -> list[str]:
    return [as_text(text.read()) for text in message.each(number)]


def _entry(message: Span) -> Iterator[tuple[str, Span]]:
    """The key and the value of a map's entry, unless it has no value."""
    key = "".join(_texts(message, 1))
    return ((key, value) for value in message.each(2))


def _tensors(definition: Span, number: int) -> tuple[tuple[str, str], ...]:
    """A signature's inputs or outputs. The parts of a sparse or ragged tensor get numbered keys."""
    pairs = []
    for entry in definition.each(number):
        for key, info in _entry(entry):
            pairs += [(key, name) for name in _texts(info, _NAME)]
            parts = [name for s in info.each(_SPARSE) for n in (1, 2, 3) for name in _texts(s, n)]
            for composite in info.each(_COMPOSITE):
                parts += [n for part in composite.each(_COMPONENTS) for n in _texts(part, _NAME)]
            pairs += [(f"{key}/{position}", name) for position, name in enumerate(parts)]
    return tuple(sorted(pair for pair in pairs if pair[1]))
