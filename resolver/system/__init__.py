"""The operating system: files, folders, child processes, and where the package's data is."""
