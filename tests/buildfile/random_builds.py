"""Seeded BUILD files with selects, helpers, variables, aliases, comments and several rules."""

import random

KERNELS = "//tensorflow/core/kernels:"
SESSION = "//tensorflow/core:direct_session"
LITE = "//tensorflow/lite:framework"
FORK = KERNELS + "fork_cwise_ops"
FORK_OPS = ("Less", "Mul")
RULE = "libspeech.so"

REMOVABLE = [
    *(KERNELS + name for name in ("constant_op", "pad_op", "relu_op", "tile_ops", "unique_op")),
    *(f"//tensorflow/core:{name}_op_lib" for name in ("no_op", "nn_ops", "audio_ops")),
]
OTHERS = ["//tensorflow/core:core_cpu", "//tensorflow/core:lib", "//audio:framing", "//audio:log"]
COMMENTS = ["", "", "", "", "  # Pad and trim", "  # Log to stderr", "  # Relu", "  # keep"]
LOADS = 'load("//tensorflow:helpers.bzl", "if_android", "if_cuda", "if_ios", "if_not_android")\n'
SETTINGS = """
config_setting(name = "small", define_values = {"runtime": "lite"})
config_setting(name = "phone", constraint_values = ["@platforms//os:ios"])
"""


class Generator:
    """Makes files that Bazel accepts: no attribute has a label twice in any configuration."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.variables = {}

    def files(self, package):
        """The client's BUILD file, and that of a package that it may link."""
        chance = self.chance
        stock = [*REMOVABLE, *OTHERS, FORK if chance(0.3) else KERNELS + "cwise_op"]
        text = LOADS + SETTINGS
        for name in ("KERNELS", "COMMON")[: self.random.randrange(3)]:
            value, used = self.expression(stock + [SESSION] * chance(0.5))
            self.variables[name] = used
            text += f"\n{name} = {value}\n"
        links = [f"//{package}/more"] * chance(0.3)
        if chance(0.6):
            attribute = "implementation_deps" if chance(0.3) else "deps"
            text += self.rule(
                "cc_library", "engine", stock, attribute, SESSION if chance(0.5) else ""
            )
            text += '\nalias(name = "runtime", actual = ":engine")\n'
            links.append(self.random.choice([":engine", ":runtime"]))
        text += self.rule("cc_binary", RULE, stock, "deps", SESSION if chance(0.8) else "", links)
        for kind, name in (("cc_binary", "tool"), ("cc_test", "test")):
            if chance(0.5):
                text += self.rule(kind, name, stock, "deps", "", links * chance(0.5))
        more = self.random.sample(REMOVABLE, 3)
        public = 'visibility = ["//visibility:public"]'
        return {
            "BUILD": text,
            "more/BUILD": f'cc_library(name = "more", deps = {more}, {public})\n',
        }

    def rule(self, kind, name, stock, attribute, session, links=()):
        value, _ = self.expression(stock + [session] * bool(session), sure=session)
        value += f" + {self.listed(links)}" if links else ""
        shared = "    linkshared = True,\n" * name.endswith(".so")
        return f'\n{kind}(\n    name = "{name}",\n{shared}    {attribute} = {value},\n)\n'

    def expression(self, stock, sure=""):
        """A sum of lists, selects and variables, and the labels that it may give."""
        parts, used = [], set()
        for name, labels in self.variables.items():
            if self.chance(0.5) and not used & labels:
                parts.append(name)
                used |= labels
        for _ in range(self.random.randint(0 if parts else 1, 2)):
            free = [label for label in stock if label not in used]
            pool = self.random.sample(free, min(len(free), self.random.randint(1, 5)))
            needed = [sure] if sure in free else []
            parts.append(
                self.part([label for label in pool if label != sure], needed, LITE in used)
            )
            used |= {*pool, *needed, *[LITE] * (LITE in parts[-1])}
        self.random.shuffle(parts)
        return " + ".join(parts), used

    def part(self, pool, needed, has_lite):
        def arm():
            return self.listed([label for label in pool if self.chance(0.7)] + needed)

        def select(arms):
            return "select({\n" + "".join(f'    "{k}": {v},\n' for k, v in arms.items()) + "})"

        default = "//conditions:default"
        shapes = [
            arm,
            arm,
            lambda: select({"//tensorflow:android": arm(), ":phone": arm(), default: arm()}),
            lambda: select({"@platforms//os:android": arm(), default: self.listed(needed)}),
            lambda: f"if_cuda(if_false = {arm()}, if_true = {arm()})",
            lambda: f"if_android({arm()}) + if_ios({arm()})",
            lambda: f"if_not_android({arm()})",
            *[lambda: select({":small": f'["{LITE}"]', default: arm()})] * (not has_lite),
        ]
        return self.random.choice(shapes)()

    def listed(self, labels):
        if FORK not in labels and self.chance(0.3):
            return repr(list(labels))
        comments = {FORK: "  # " + ", ".join(FORK_OPS)}
        lines = (f'    "{x}",{comments.get(x) or self.random.choice(COMMENTS)}\n' for x in labels)
        return "[\n" + "".join(lines) + "]"

    def chance(self, probability):
        return self.random.random() < probability
