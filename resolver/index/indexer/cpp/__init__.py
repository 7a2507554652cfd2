"""Op definitions and kernel registrations, read from C++ with the real preprocessor."""
