"""A copy of what a stream hears, for the offline pass."""

from broadcast.voices cimport VOICE


cdef struct Tap:
    void (*write)(void* sink, const void* data, size_t n_bytes) noexcept nogil  # or NULL
    void* sink


cdef struct Tick:  # ubmfast/offline/steps.py reads these
    float voice[VOICE]  # weighted as the search takes it, so zeros without speech
    float speech, change, overlap  # logits; the last is less its threshold
    float active


cdef inline void copy_out(const Tap* self, const void* data, size_t n_bytes) noexcept nogil:
    if self.write != NULL:
        self.write(self.sink, data, n_bytes)
