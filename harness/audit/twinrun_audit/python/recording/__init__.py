"""Runs the project's tests on both sides, and takes the calls that they make of a target."""
