"""Growing buffers for a stream's taps, which write without the GIL."""

from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from libc.string cimport memcpy

from stream.tap cimport Tap


cdef struct Sink:
    char* data
    size_t size, capacity
    bint overflowed


cdef inline void write(void* sink, const void* data, size_t n_bytes) noexcept nogil:
    cdef Sink* self = <Sink*>sink
    cdef void* grown
    if self.size + n_bytes > self.capacity:
        grown = PyMem_RawRealloc(self.data, 2 * (self.size + n_bytes))
        if grown == NULL:
            self.overflowed = True
            return
        self.data, self.capacity = <char*>grown, 2 * (self.size + n_bytes)
    if n_bytes:
        memcpy(self.data + self.size, data, n_bytes)
    self.size += n_bytes


cdef inline Tap tap_into(Sink* self) noexcept:
    return Tap(write, self)


cdef inline bytes take(Sink* self):
    if self.overflowed:
        raise MemoryError
    cdef size_t size = self.size
    self.size = 0
    return self.data[:size] if size else b""


cdef inline void empty(Sink* self) noexcept:
    PyMem_RawFree(self.data)
    self.data, self.size, self.capacity = NULL, 0, 0
