"""What all stages of a stream share: state that is sized at creation and holds no pointers."""

from libc.stdint cimport int64_t


cdef int64_t FOREVER = 1 << 56  # beyond any counter of a real stream


cdef class Stage(Owner):
    """All that a stage remembers is in its `state` struct and its named `arrays`, so saving it is a copy."""

    cdef readonly dict arrays

    def __cinit__(self):
        self.arrays = {}

    cdef void* remember(self, str name, shape, dtype) except? NULL:
        self.arrays[name] = aligned_zeros(shape, dtype)
        return address(self.arrays[name])

    cdef bint is_sound(self):
        """Whether the counters, which a file may have set, keep every index in bounds."""
        return True

    def snapshot(self):
        return self.state, {name: array.copy() for name, array in self.arrays.items()}

    def restore(self, state, arrays):
        """Take a snapshot of a stage that was made with the same settings."""
        for name, array in self.arrays.items():
            if (arrays[name].shape, arrays[name].dtype) != (array.shape, array.dtype):
                raise ValueError(f"the array {name} does not fit")
            array[...] = arrays[name]
        self.state = state
