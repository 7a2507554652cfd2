"""Writing text: keeping foreign text as text, templates, and sizes."""
