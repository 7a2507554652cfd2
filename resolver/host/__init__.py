"""This machine: files, processes, the cache, pinned downloads, and quoting of foreign text."""
