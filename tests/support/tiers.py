"""Marks for tests that are too slow for plain `pytest`, and so run with those on the real servers."""

import os

import pytest

WITH_REAL_SERVERS = [
    pytest.mark.real_server,
    pytest.mark.skipif(not os.environ.get("SHEP_REAL_SERVERS"), reason="Set SHEP_REAL_SERVERS=1"),
]


def slow(test):
    for mark in WITH_REAL_SERVERS:
        test = mark(test)
    return test


def only_first(*values):
    """Parameters of which plain `pytest` runs the first."""
    return [values[0], *(pytest.param(value, marks=WITH_REAL_SERVERS) for value in values[1:])]
