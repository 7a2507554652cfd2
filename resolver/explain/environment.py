"""Detect from a log how the failing program got its TensorFlow, and which release that is."""

import re
from typing import NamedTuple

from resolver.index.history import Releases, known_releases, release_of
from resolver.index.history.releases import PHRASES, printing
from resolver.index.summaries import squash
from resolver.plan.records import StrEnum


class Runtime(StrEnum):
    """Where the failing program's TensorFlow comes from, as the JSON document spells it."""

    UNKNOWN = "unknown"
    RESOLVER = "resolver"
    PIP = "pip"
    JAVA = "java"
    NODE = "node"
    DOTNET = "dotnet"
    SERVING = "serving"
    C_API = "c-api"
    ANDROID = "android"
    IOS = "ios"
    FLUTTER = "flutter"
    MAKEFILE = "makefile"
    BAZEL = "bazel"

    @property
    def is_stock(self) -> bool:
        """Whether the runtime is a prebuilt TensorFlow, to which no dep can be added."""
        return self is not Runtime.UNKNOWN and not self.has_file_lists and self is not Runtime.BAZEL

    @property
    def may_be_mobile(self) -> bool:
        """Whether the language also runs on phones, where TensorFlow is built with fewer ops."""
        return self in (Runtime.JAVA, Runtime.DOTNET)

    @property
    def has_file_lists(self) -> bool:
        """Whether the runtime is built from lists of source files instead of kernel targets."""
        return self in (Runtime.ANDROID, Runtime.IOS, Runtime.FLUTTER, Runtime.MAKEFILE)


# The first runtime with a marker in the log wins, so each is listed before those that it is built
# on or called from. Markers are separated by spaces, and matched against text without white space.
_RUNTIME_MARKERS = {
    Runtime.RESOLVER: "reducedbuildofTensorFlow",
    Runtime.FLUTTER: "flutter Flutter .dart:",
    Runtime.MAKEFILE: "contrib/makefile tools/make/ libtensorflow-core tf_op_files",
    Runtime.ANDROID: "AndroidRuntime TensorFlowInferenceInterface contrib.android android.os. "
    "android.app. tensorflow_inference E/native Enative: E/tflite Etflite: /data/app/",
    Runtime.IOS: ".mm: /Pods/ TensorFlow-experimental iPhone CoreSimulator .swift:",
    Runtime.SERVING: "tensorflow_serving tensorflow_model_server tensorflow/serving "
    "Loadingservable _InactiveRpcError _Rendezvous",
    Runtime.NODE: "tfjs-node node_modules FailedtoloadSavedModel:",
    Runtime.DOTNET: "Tensorflow.TensorflowException TFException TensorFlow.TFStatus "
    "Tensorflow.Status. Tensorflow.InvalidArgumentError Microsoft.ML TensorFlowSharp SciSharp "
    ".cs:line",
    Runtime.JAVA: 'org.tensorflow. Exceptioninthread" java.lang.IllegalArgumentException',
    Runtime.C_API: "tensorflow/go tfgo goroutine panickedat cppflow tritonserver "
    "model_repository_manager model_lifecycle.cc libtensorflow.so libtensorflow.2 tensorflow.dll "
    "TF_GraphImportGraphDef TF_LoadSessionFromSavedModel",
    Runtime.PIP: "site-packages dist-packages tensorflow.python. (mostrecentcalllast) [Op: "
    "NotFoundError InvalidArgumentError ValueError: RuntimeError: KeyError: ImportError:",
    Runtime.BAZEL: "bazel-bin bazel-out bazelbuild bazelrun /BUILD: ops_to_register",
}
# These clients print their version. They are selective Bazel builds, whatever language calls them.
_CLIENT_MARKERS = "DeepSpeech:v CoquiSTT:v"
_PLUG_IN_MARKERS = {
    "Metal": 'Metaldevice metal_plugin tensorflow-metal name:METAL File"/Users/ /opt/homebrew/',
    "DirectML": "DirectML directml device:DML device='DML'",
    "Intel's extension": "intel_extension_for_tensorflow itex/core",
}
_AHEAD_OF_TIME_MARKERS = "tfcompile aot_compile_cpu"
_LITE_MARKERS = "TfLiteFlexDelegate org.tensorflow.lite /tflite tflite: tflite_runtime"
_MARKERS = frozenset(
    " ".join(
        [
            *_RUNTIME_MARKERS.values(),
            *_PLUG_IN_MARKERS.values(),
            *(_CLIENT_MARKERS, _AHEAD_OF_TIME_MARKERS, _LITE_MARKERS),
            *map(squash, PHRASES),
        ]
    ).split()
)
BUILT_RELEASE = "2.14"
"""The release that `resolver build` compiles."""
_LAST_MOBILE_RELEASE = "1.15"
"""After this release, TFLite replaced the Android library and the Makefile builds."""
_VERSION = re.compile(
    r"(?:TensorFlow(?::v|version:|Library:)|tensorflow/serving:|tensorflow(?:_cpu|_gpu)?-(?=\d))"
    r"(\d\.\d{1,2}\.\d)"
)


class Environment(NamedTuple):
    runtime: Runtime = Runtime.UNKNOWN
    version: str = ""
    """The TensorFlow version that the log states."""
    phrases: tuple[str, ...] = ()
    """The release-specific `PHRASES` that occur in the log."""
    plug_in: str = ""
    """The plug-in that drives the GPU in place of CUDA."""
    ahead_of_time: bool = False
    """tfcompile is compiling the graph."""
    lite: bool = False

    @property
    def releases(self) -> Releases:
        """The releases that the runtime may be."""
        if self.runtime is Runtime.RESOLVER:
            return (BUILT_RELEASE,)
        stated = release_of(self.version)
        # In a prebuilt runtime's log, a stated version is often that of the model's exporter.
        if stated and not self.runtime.is_stock:
            return (stated,)
        dated = set(known_releases()).intersection(*map(printing, self.phrases))
        # Errors from two different runtimes contradict each other, and then rule out no release.
        return tuple(release for release in known_releases() if release in dated or not dated)

    @property
    def likely_version(self) -> str:
        """The version whose files and labels the advice should name. Empty if it is unknown."""
        if self.runtime is Runtime.RESOLVER:
            return BUILT_RELEASE
        if self.version:
            return self.version
        releases = self.releases
        if self.runtime.has_file_lists and not self.lite and _LAST_MOBILE_RELEASE in releases:
            return f"{_LAST_MOBILE_RELEASE} or older"
        return f"{releases[-1]} or older" if releases[-1] != known_releases()[-1] else ""


NOTHING_KNOWN = Environment()


class EnvironmentDetector:
    """Collects the markers in a log, one block at a time."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._version = ""

    def scan(self, squashed: str) -> None:
        self._seen.update([marker for marker in _MARKERS - self._seen if marker in squashed])
        if not self._version and (stated := _VERSION.search(squashed)):
            self._version = stated[1]

    def environment(self) -> Environment:
        runtimes = [
            runtime for runtime, markers in _RUNTIME_MARKERS.items() if self._shows(markers)
        ]
        return Environment(
            Runtime.BAZEL
            if self._shows(_CLIENT_MARKERS)
            else next(iter(runtimes), Runtime.UNKNOWN),
            self._version,
            tuple(phrase for phrase in PHRASES if squash(phrase) in self._seen),
            next((name for name, markers in _PLUG_IN_MARKERS.items() if self._shows(markers)), ""),
            self._shows(_AHEAD_OF_TIME_MARKERS),
            self._shows(_LITE_MARKERS),
        )

    def _shows(self, markers: str) -> bool:
        return not self._seen.isdisjoint(markers.split())
