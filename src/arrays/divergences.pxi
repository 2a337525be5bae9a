"""The divergence kernel on numpy arrays."""

from libc.math cimport NAN

from kernels cimport divergence
from simd cimport WIDEST, round_up


def window_divergences(const float[:, :, ::1] former, const float[:, :, ::1] latter, bint means):
    """The divergence of each pair of (n_frames, n_features) windows; NaN where a covariance is singular."""
    cdef Py_ssize_t pair, n = former.shape[2], size = divergence.gaussian_size(n)
    result = np.empty(former.shape[0], np.float32)
    cdef Owner scratch = Owner()
    cdef float* out = <float*>address(result)
    cdef float* a = scratch.floats(2 * size + max(former.shape[1], latter.shape[1]) * round_up(n, WIDEST))
    cdef float* b = a + size
    with nogil:
        for pair in range(former.shape[0]):
            divergence.estimate(&former[pair, 0, 0], former.shape[1], n, a, b + size)
            divergence.estimate(&latter[pair, 0, 0], latter.shape[1], n, b, b + size)
            out[pair] = NAN
            if divergence.invert(a, n) and divergence.invert(b, n):
                out[pair] = divergence.divergence(a, b, n, means)
    return result
