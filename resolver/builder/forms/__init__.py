"""The forms in which `build` delivers the C API besides the shared library: archive and wheel."""
