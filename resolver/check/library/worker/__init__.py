"""What runs in the child process that loads a library."""
