"""Code that loads a new library, and so runs in a child process."""
