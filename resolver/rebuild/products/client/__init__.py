"""The user's own library, as their BUILD file describes it."""
