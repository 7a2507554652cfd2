"""Access to the local machine: files, processes, the cache, downloads, and text quoting."""
