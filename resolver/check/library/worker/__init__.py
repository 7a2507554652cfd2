"""Code that runs in the child process that loads a library."""
