"""Checks of a header, a library or a release against a plan. Each gives a `Verdict`."""
