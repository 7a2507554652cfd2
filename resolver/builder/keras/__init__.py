"""Turns Keras files, which hold layers and weights but no graph, into SavedModels."""
