"""The stage that turns feature frames into events."""


cdef class Detector(Stage):
    cdef Turns turns
    cdef readonly dict stages  # itself aside
    cdef Trace trace  # None, unless a picture may be wanted
    cdef Stopwatch stopwatch  # None, unless it is being timed
    cdef Py_ssize_t n_features, frames_per_tick

    cdef Py_ssize_t wanted(self) noexcept nogil:
        """How many more frames it needs before it can decide anything."""
        return 1

    cdef void consume(self, const float* rows, const float* energies, Py_ssize_t n_frames) noexcept nogil:
        """Take at most WIDEST frames."""

    cdef void flush(self) noexcept nogil:
        """Decide all that is left."""
