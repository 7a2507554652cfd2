"""How to load an op that is not in TensorFlow's core, in each kind of program."""

from collections.abc import Sequence

from resolver.index.history import AddOn, add_ons_with

# The packages whose ops the released model server links.
_IN_SERVING = {"tensorflow-text": "", "tensorflow-decision-forests": " from 2.11 on"}
SERVING_OPS = "SUPPORTED_TENSORFLOW_OPS in tensorflow_serving/model_servers/BUILD"
IN_RESOLVERS_LIBRARY = (
    "A library from `resolver build` or `resolver rebuild` loads no ops: build it with "
    "--op-source for each of the op's C++ files."
)


def owners(op: str, add_ons: Sequence[AddOn]) -> str:
    """Say which package an op belongs to and, for tf.contrib, which package replaced it."""
    sentence = f"{op} belongs to {' or '.join(add_on.package for add_on in add_ons)}"
    if not add_ons[0].is_contrib:
        return sentence + ", and is not in TensorFlow's core library."
    sentence += ", which only TensorFlow 1 has."
    successors = add_ons_with("Addons>" + op)
    if successors and successors[0].library:
        sentence += f" {successors[0].package} has it as Addons>{op}."
    return sentence


def in_python(add_on: AddOn) -> str:
    install = ""
    if add_on.is_contrib:
        install = "use TensorFlow 1.15 or older, and "
    elif add_on.package != "tensorflow":
        install = f"install the {add_on.package} that was built for your TensorFlow, and "
    return f"In Python, {install}`import {add_on.module}` before loading the model."


def in_c(add_on: AddOn, call: str = "TF_LoadLibrary") -> str:
    """`call` is how the program's language loads a library of ops."""
    library = add_on.library or "its library of ops"
    wheel = "tensorflow" if add_on.is_contrib else add_on.package
    return (
        f"load {library} with {call} before the model; take it from the {wheel} package that "
        f"was built for the runtime's release. {IN_RESOLVERS_LIBRARY}"
    )


def in_a_build(op: str) -> str:
    """How to give `build` or `rebuild` an op that TensorFlow does not have."""
    sources = "Give --op-source each C++ file that defines the op or its kernel, or that those call"
    if (packages := add_ons_with(op)) and packages[0].library and not packages[0].is_contrib:
        return f"{owners(op, packages)} {sources}, and --op-library {packages[0].library}."
    return f"{sources}. If you give --op-library too, one of those libraries must have the op."


def in_serving(add_on: AddOn) -> str:
    if add_on.package in _IN_SERVING:
        return (
            f"TensorFlow Serving links {add_on.package}{_IN_SERVING[add_on.package]}: use a server "
            "at least as new as the TensorFlow that exported the model."
        )
    if add_on.is_contrib:
        return f"In Serving, use a 1.x server, with the op's library in {SERVING_OPS}."
    return f"For Serving, link {add_on.package}'s ops into the server, through {SERVING_OPS}."


def everywhere(add_on: AddOn) -> str:
    return f"{in_python(add_on)} In C, {in_c(add_on)} {in_serving(add_on)}"
