"""Finds the parts of a Keras model's configuration that would run code when it is loaded.

Keras's own safe mode does not cover HDF5 files in Keras 2, and lets a file name any Python module.
So only Keras's own layers, and the functions of tensors that they take, are accepted here.
"""

import builtins
import re
from collections.abc import Iterator
from typing import Any

_OWN_MODULE = re.compile(
    r"(tf_)?keras(\.src)?(\.legacy)?(\.(activations|applications|constraints|dtype_policies|engine"
    r"|initializers|layers|losses|metrics|mixed_precision|models|ops|optimizers|quantizers"
    r"|regularizers)(\.[a-z]\w*)*)?"
)
_CLASS = re.compile(r"[A-Z]\w*|__(tuple|ellipsis|slice|bytes|numpy|tensor|keras_tensor|typespec)__")
_CLASSES_WITH_CODE = ("Lambda", "FlaxLayer", "JaxLayer", "TFSMLayer", "TorchModuleWrapper")
# Keras looks a function up among its own first, and then among Python's built-in ones.
_BUILT_IN = set(vars(builtins)) - {"abs", "max", "min", "pow", "round", "sum"}
# Keras 2 wraps a call of TensorFlow in a layer, which finds the function again by its name.
_WRAPPED_CALLS = ("TFOpLambda", "SlicingOpLambda")
_OF_TENSORS = re.compile(
    r"(compat\.v1\.)?((__operators__|bitwise|dtypes|image|linalg|math|nn|ragged|random|sets|signal"
    r"|sparse|strings)\.)?(?!load_|.*py_func|numpy_function|print)[a-z]\w*"
)
_WRAPPED_MEMBERS = ("ClassMethod", "InstanceMethod", "InstanceProperty")
_TENSOR_CLASSES = ("RaggedTensor", "SparseTensor", "sparse.SparseTensor")


def foreign_code(config: Any) -> Iterator[str]:
    """Describes each such part. The settings for training are not loaded, and so do not count."""
    pending = [{**config, "compile_config": None} if isinstance(config, dict) else config]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            if "class_name" in item and (found := _described(item)):
                yield found
            pending += item.values()
        elif isinstance(item, list):
            pending += item


def _described(item: dict[str, Any]) -> str:
    kind, module, inner = str(item["class_name"]), item.get("module"), item.get("config")
    settings = inner if isinstance(inner, dict) else {}
    is_own = not module or _OWN_MODULE.fullmatch(str(module))
    # Keras falls back on this name if the module has nothing of the first.
    if (registered := item.get("registered_name")) not in (None, kind, inner):
        return f"the object {registered}"
    if kind == "function":
        name = str(inner)
        is_plain = name.isidentifier() and name not in _BUILT_IN
        return "" if is_plain and (is_own or module == "builtins") else f"the function {name}"
    if kind in _CLASSES_WITH_CODE:
        return f"the {kind} layer {settings.get('name', '')}".strip()
    if not is_own or not _CLASS.fullmatch(kind):
        return "a Python function" if kind == "__lambda__" else f"the class {module}.{kind}"
    if kind in _WRAPPED_CALLS and not _OF_TENSORS.fullmatch(str(settings.get("function"))):
        return f"a call of tf.{settings.get('function')}"
    if kind in _WRAPPED_MEMBERS:
        member = str(settings.get("method_name") or settings.get("attr_name"))
        if (
            member.startswith("_")
            or settings.get("cls_symbol", "RaggedTensor") not in _TENSOR_CLASSES
        ):
            return f"a call of {member}"
    return ""
