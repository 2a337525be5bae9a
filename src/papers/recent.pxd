"""The mean of the last M values, on which every dynamic threshold rests (segmentation paper, eq. 6-7)."""

from libc.math cimport sqrtf
from libc.stdint cimport int64_t

cimport packs
from arena cimport Arena, take_floats
from finite cimport ANY_FINITE
from packs cimport Pack
from simd cimport sum_of


cdef struct Recent:
    float* values
    int64_t length, count


cdef inline void init(Recent* self, Arena* arena, int64_t length) noexcept nogil:
    self.length, self.values = length, take_floats(arena, length)


cdef inline void exchange(Recent* self, Pack* pack, const char* name) noexcept nogil:
    packs.stage(pack, name)
    packs.counter(pack, "count", &self.count)
    packs.floats(pack, "values", self.values, self.length, ANY_FINITE)


cdef inline void add(Recent* self, float value) noexcept nogil:
    self.values[self.count % self.length] = value
    self.count += 1


cdef inline float mean(const Recent* self) noexcept nogil:
    cdef Py_ssize_t n = min(self.count, self.length)
    return sum_of(self.values, n) / n if n else 0


cdef inline float deviation(const Recent* self) noexcept nogil:
    cdef Py_ssize_t i, n = min(self.count, self.length)
    cdef float centre = mean(self), total = 0
    for i in range(n):
        total += (self.values[i] - centre) * (self.values[i] - centre)
    return sqrtf(total / n) if n else 0
