"""One block of memory, handed out in pieces. The core never allocates.

Each `init` runs twice: on an arena with no memory, which only counts, and then on zeroed memory of that size.
"""

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memset


cdef enum:
    LINE = 64  # every piece starts on a cache line, because a vector that straddles two costs double
    MOST_BYTES = 1 << 30


cdef struct Arena:
    char* start
    int64_t used


cdef inline Arena counting() noexcept nogil:
    return Arena(NULL, 0)


cdef inline Arena over(void* memory) noexcept nogil:
    """`memory` is zeroed, and as large as `needed` said."""
    return Arena(<char*>memory + -<uintptr_t>memory % LINE, 0)


cdef inline bint is_counting(const Arena* arena) noexcept nogil:
    return arena.start == NULL


cdef inline int64_t needed(const Arena* arena) noexcept nogil:
    """The bytes of memory, wherever it starts, that would hold all that was counted."""
    return arena.used + LINE


cdef inline void* take(Arena* arena, int64_t n_bytes) noexcept nogil:
    """NULL while counting."""
    cdef char* piece = NULL if is_counting(arena) else arena.start + arena.used
    arena.used += (n_bytes + LINE - 1) // LINE * LINE
    return piece


cdef inline float* take_floats(Arena* arena, int64_t n) noexcept nogil:
    return <float*>take(arena, n * sizeof(float))


cdef inline void* take_object(Arena* arena, void* stand_in, size_t size) noexcept nogil:
    """A zeroed struct: in the arena, or the caller's stand-in while counting."""
    cdef void* piece = take(arena, size)
    return memset(stand_in, 0, size) if is_counting(arena) else piece
