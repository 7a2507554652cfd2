# resolver needs no other repository: its rules run it with the Python that has its dependencies.

workspace(name = "resolver")
