"""A model as plain values: what its file holds, what the core is given, and what its fingerprint covers."""

import hashlib
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from ubmfast.features.extraction import tables
from ubmfast.features.frontend import FrontEnd
from ubmfast.native import core
from ubmfast.storage.archive import VERSIONS
from ubmfast.storage.packs import Arrays, pack


@dataclass(frozen=True, eq=False)
class Description:
    kind: str
    front_end: FrontEnd | None
    facts: dict[str, Any]
    arrays: Arrays
    derived: Arrays = field(default_factory=dict)  # what the core needs, and a file need not hold

    @property
    def header(self) -> dict[str, Any]:
        return {"front_end": self.front_end and asdict(self.front_end), **self.facts}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of it all, by which a bank or a state knows its model. They store it, so it must never change."""
        return hashlib.sha256(pack(self.header, self.arrays)).hexdigest()

    @cached_property
    def _digest_of_arrays(self) -> str:
        return hashlib.sha256(b"".join(self.arrays[name].tobytes() for name in sorted(self.arrays))).hexdigest()

    def answers_to(self, fingerprint: str) -> bool:
        """Files from 0.1.0 hold a hash of the arrays alone."""
        return fingerprint == self.fingerprint or fingerprint == self._digest_of_arrays

    def packed(self, **more: object) -> bytes:
        header = {"kind": self.kind, "version": VERSIONS[self.kind], "fingerprint": self.fingerprint, **self.header}
        return pack(
            header | more, {**self.arrays, **self.derived, **(tables(self.front_end) if self.front_end else {})}
        )

    @cached_property
    def compiled(self) -> "core.Model":
        """The core checks every shape and value as it reads them."""
        return core.Model(self.packed())
