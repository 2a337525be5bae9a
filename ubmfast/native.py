"""Loads the build of the core that suits this processor, or the one that UBMFAST_ISA names."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = ["AVAILABLE", "ISA", "core"]


def _available() -> tuple[str, ...]:
    if not find_spec("ubmfast._builds.baseline"):
        raise ImportError(
            f"ubmfast's core is not built for this Python: in the checkout, run `{sys.executable} -m pip install .`"
        )
    return import_module("ubmfast._builds.cpu").runnable()  # type: ignore[no-any-return]


AVAILABLE = _available()  # fastest first
ISA = os.environ.get("UBMFAST_ISA") or AVAILABLE[0]
if ISA not in AVAILABLE:
    raise ImportError(f"UBMFAST_ISA is {ISA!r}, but this processor runs only: {', '.join(AVAILABLE)}")

if TYPE_CHECKING:
    from ubmfast._builds import core
else:
    core = import_module(f"ubmfast._builds.{ISA}")
