"""Records the calls of a check, as `harness/calls.md` describes. PYTEST_DONT_REWRITE"""
