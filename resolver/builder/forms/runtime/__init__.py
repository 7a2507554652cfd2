"""The Python code inside every wheel, into which the other modules here are copied.

They keep to Python 3.9, and import nothing but each other and NumPy.
"""
