"""Running a model in Python TensorFlow, and comparing other results with its own."""
