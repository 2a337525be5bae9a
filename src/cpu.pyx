"""Which builds of the core this processor can run. It must be asked before any of them is loaded."""


cdef extern from "cpu.h":
    ctypedef const char* Name "build_name"
    const Name* runnable_builds()


def runnable():
    """Fastest first."""
    cdef const Name* name = runnable_builds()
    names = []
    while name[0] != NULL:
        names.append(name[0].decode())
        name += 1
    return tuple(names)
