"""The platforms that libraries are built for, and a compiler and an emulator for each."""
