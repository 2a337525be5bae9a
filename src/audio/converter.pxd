"""PCM of any type, layout and rate to mono floats at the front end's rate."""

from libc.stdint cimport int64_t

from arena cimport Arena
from audio cimport downmix, resampler
from audio.downmix cimport Downmix
from audio.pcm cimport Pcm, padding
from audio.resampler cimport Resampler
from kernels.polyphase cimport Filter
from packs cimport Pack


cdef struct Converter:
    Downmix downmix
    Resampler resampler


cdef inline void init(Converter* self, Arena* arena, Py_ssize_t n_channels, const Filter* filter) noexcept nogil:
    """`filter` is NULL if the rate is already right."""
    downmix.init(&self.downmix, arena, n_channels)
    if filter != NULL:
        resampler.init(&self.resampler, arena, filter)


cdef inline bint resamples(const Converter* self) noexcept nogil:
    return self.resampler.filter != NULL


cdef inline void exchange(Converter* self, Pack* pack) noexcept nogil:
    downmix.exchange(&self.downmix, pack)
    if resamples(self):
        resampler.exchange(&self.resampler, pack)


cdef inline Py_ssize_t mix(Converter* self, Pcm* pcm, float* mono, Py_ssize_t space) noexcept nogil:
    cdef Py_ssize_t n = min(pcm.n - pcm.done, space)
    downmix.mix(&self.downmix, pcm, n, mono)
    return n


cdef inline void fill(Converter* self, Pcm* pcm) noexcept nogil:
    """Give the resampler as many samples as it can hold."""
    cdef Py_ssize_t filled = self.resampler.filled
    self.resampler.filled = filled + mix(self, pcm, self.resampler.samples + filled, self.resampler.capacity - filled)


cdef inline Py_ssize_t pull(Converter* self, Pcm* pcm, float* out, Py_ssize_t space) noexcept nogil:
    """Write up to `space` samples. Fewer means that `pcm` is used up."""
    if not resamples(self):
        return mix(self, pcm, out, space)
    cdef Py_ssize_t written = 0
    while True:
        fill(self, pcm)
        written += resampler.drain(&self.resampler, out + written, space - written)
        if written == space or pcm.done == pcm.n:
            return written


cdef inline Pcm tail(const Converter* self) noexcept nogil:
    """The silence that pushes the last samples through the filter."""
    return padding(self.resampler.filter.n_taps // 2 if resamples(self) else 0)


cdef inline int64_t samples_needed(const Converter* self, int64_t n_out) noexcept nogil:
    """How many input samples make the first n_out outputs."""
    cdef const Filter* filter = self.resampler.filter
    if filter == NULL:
        return n_out
    cdef int64_t cycles = (n_out - 1) // filter.up, rest = (n_out - 1) % filter.up  # apart, so as not to overflow
    return cycles * filter.down + rest * filter.down // filter.up + filter.n_taps // 2 + 1


cdef inline Py_ssize_t most_outputs(const Converter* self, Py_ssize_t n_more) noexcept nogil:
    return resampler.n_ready(&self.resampler, n_more) if resamples(self) else n_more
