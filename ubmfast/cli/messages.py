"""One-line messages on standard error."""

import sys

EXPECTED_ERRORS = (OSError, ValueError)


def complain(problem: Exception | str) -> None:
    if isinstance(problem, OSError) and problem.filename is not None:
        problem = f"{problem.filename}: {problem.strerror}"
    print("ubmfast:", *str(problem).splitlines(), file=sys.stderr)
