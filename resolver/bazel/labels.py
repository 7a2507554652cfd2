"""Bazel labels, always handled in their absolute form `[@repo]//package:name`."""

TENSORFLOW_REPOSITORY = "org_tensorflow"
BUILD_NAMES = ("BUILD.bazel", "BUILD")
"""The files that make a folder a package. Bazel reads the first that is there."""


class Label(str):
    """A label in its absolute form. It is still a string, to be compared and printed as one."""

    __slots__ = ()

    @classmethod
    def parse(cls, text: str, package: str = "//") -> "Label":
        return cls(absolute(text, package))

    @property
    def repository(self) -> str:
        """Without its `@`. Empty for the main repository."""
        return self.partition("//")[0].lstrip("@")

    @property
    def package(self) -> str:
        """`//a/b` for `//a/b:c`."""
        return package_of(self)

    @property
    def folder(self) -> str:
        """`a/b` for `//a/b:c`."""
        return self.package.partition("//")[2]

    @property
    def name(self) -> str:
        return name_of(self)


def absolute(label: str, package: str = "//") -> str:
    """`label` as written in `package` (`//a/b` or `@repo//a/b`), in absolute form.

    TensorFlow's own repository is the main one, so `@org_tensorflow` is dropped.
    """
    if label.startswith("@"):
        repository, slashes, rest = label.lstrip("@").partition("//")
        if not slashes:
            rest = ":" + repository
        prefix = "" if repository in ("", TENSORFLOW_REPOSITORY) else "@" + repository
    elif label.startswith("//"):
        prefix, rest = package.partition("//")[0], label[2:]
    else:
        return f"{package}:{label.removeprefix(':')}"
    if ":" not in rest:
        rest += ":" + rest.rpartition("/")[2]
    return f"{prefix}//{rest}"


def package_of(label: str) -> str:
    """`//a/b` for `//a/b:c`."""
    return label.partition(":")[0]


def name_of(label: str) -> str:
    """`c` for `//a/b:c`."""
    return label.partition(":")[2]
