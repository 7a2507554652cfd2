"""Small workspaces, written tersely: `k:x` is a kernel label, and `c:x` a core one."""

import json
import re

from tests.in_process import run_here
from tests.support import node, write_graph

BASE = '"c:direct_session", "c:no_op_op_lib", "k:constant_op"'
"""All that the default model needs, but for Pad's kernel."""
DEFAULT = '"//conditions:default"'
LITE = '"//tensorflow/lite:framework"'

_SHORT = {"k:": "//tensorflow/core/kernels:", "c:": "//tensorflow/core:"}


def library(deps, name="libspeech.so", kind="cc_binary", more=""):
    return f'{kind}(\n    name = "{name}",\n    {more}deps = {deps},\n)\n'


def select(**arms):
    """A keyword is one of TensorFlow's settings, `default`, or else a setting of the package."""
    keys = {name: f'"//tensorflow:{name}"' for name in ("android", "ios", "windows", "linux")}
    keys["default"] = DEFAULT
    pairs = (f"{keys.get(name, repr(':' + name))}: {value}" for name, value in arms.items())
    return "select({" + ", ".join(pairs) + "})"


class Workspace:
    def __init__(self, root):
        self.root = root
        self.write("WORKSPACE", 'workspace(name = "org_tensorflow")\n')
        self.model("Pad")

    def write(self, name, *parts):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(re.sub(r'(?<=")[kc]:', lambda match: _SHORT[match[0]], "".join(parts)))
        return self

    def build(self, *parts):
        return self.write("client/BUILD", *parts)

    def model(self, *ops, dtype="DT_FLOAT"):
        nodes = (node(op, op, T=dtype) for op in ops)
        write_graph(self.root / "model.pbtxt", node("x", "Placeholder", dtype="DT_FLOAT"), *nodes)
        return self

    def text(self, name="client/BUILD"):
        """A file on one line, with short labels and no comments."""
        text = re.sub(r"#.*", "", (self.root / name).read_text())
        for short, full in _SHORT.items():
            text = text.replace(f'"{full}', f'"{short}')
        return " ".join(text.split()).replace("[ ", "[").replace(", ]", "]")

    def run(self, command, *flags, tf="2.14"):
        chosen = ("--tf", tf) if tf else ()
        words = (command, "model.pbtxt", "--build", "client/BUILD", *chosen, *flags)
        return run_here(*words, cwd=self.root)

    def check(self, *flags, **options):
        """The JSON document, with `found`: each finding's op, or its kind if it has none."""
        result = self.run("check", "--format", "json", *flags, **options)
        assert result.returncode in (0, 1), result.stderr
        document = json.loads(result.stdout)
        document["found"] = [item["op"] or item["kind"] for item in document["missing"]]
        assert result.returncode == bool(document["found"])
        return document

    def patch(self, *flags, code=0, **options):
        """Apply a patch, which a second run must find complete. Gives standard error."""
        before = self.text()
        result = self.run("patch", "--write", *flags, **options)
        assert result.returncode == code, result.stderr
        assert self.run("patch", *flags, **options).stdout == ""
        assert code != 2 or self.text() == before
        return result.stderr
