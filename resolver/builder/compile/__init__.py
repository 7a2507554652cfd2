"""From a plan to the files that are compiled, and to what is left out of each."""
