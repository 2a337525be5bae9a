"""The spectrum kernel on numpy arrays. An analyser is read-only once made, so threads and streams share it."""

cimport cython
from libc.stdint cimport int32_t

from kernels cimport spectrum
from simd cimport LANES, round_up, vec


@cython.final
cdef class Analyser(Owner):
    """The tables of one front end."""

    cdef spectrum.Analysis plan
    cdef readonly Py_ssize_t width

    def __init__(self, front_end, window, filters, cosines):
        """`filters` is (n_mels, bins of an FFT of even size). `cosines` is (n_cepstra, n_mels): no rows for log-mel."""
        size = 2 * (filters.shape[1] - 1)
        self.plan.frame_length, self.plan.hop_length, self.plan.fft_size = len(window), front_end.hop_length, size
        self.plan.n_mels, self.plan.n_cepstra = len(filters), len(cosines)
        self.plan.preemphasis, self.plan.remove_dc = front_end.preemphasis, front_end.remove_dc
        self.plan.floor, self.plan.log_scale = front_end.floor, 10 / np.log(10) if front_end.decibels else 1
        self.plan.energy_first, self.plan.log_gain = front_end.energy and len(cosines), 2 * np.log(front_end.gain)
        self.width = len(cosines) or len(filters)
        self.plan.window = <float*>self.keep(np.pad(window * front_end.gain, (0, 3)), np.float32)
        eights = np.pad(cosines, ((0, round_up(len(cosines), 8) - len(cosines)), (0, 0))).reshape(-1, 8, len(filters))
        self.plan.cosines = <float*>self.keep(eights.swapaxes(1, 2), np.float32)
        self.plan.twiddles = <float*>self.keep(np.exp(-2j * np.pi * np.arange(size) / size), np.complex64)
        radices, places = [], np.zeros(1, int)
        for radix in range(2, size):
            while size // 2 // len(places) % radix == 0:
                places = (np.arange(radix) * len(places) + places[:, None]).ravel()
                radices.insert(0, radix)
        self.plan.radices = <int32_t*>self.keep([radix for radix in radices if radix > 2] + [0], np.int32)
        self.plan.largest_radix = radices[0]
        places = np.append(2 * places, 1)
        self.plan.places = <int32_t*>self.keep(places, np.int32)
        used = filters > 0
        used = np.hstack([used, np.arange(3) < -used.sum(1, keepdims=True) % 4])  # zeros fill the last four
        self.plan.band_sizes = <int32_t*>self.keep(used.sum(1) // 4, np.int32)
        self.plan.filters = <float*>self.keep(np.pad(filters, ((0, 0), (0, 3)))[used], np.float32)
        self.plan.bins = <int32_t*>self.keep(np.pad(places, (0, 3))[used.nonzero()[1]] * LANES, np.int32)

    def analyse(self, const float[::1] samples):
        """(n_frames, width) features and (n_frames,) log energies of every whole frame."""
        cdef Py_ssize_t spare = samples.shape[0] - self.plan.frame_length
        cdef Py_ssize_t n_frames = 1 + spare // self.plan.hop_length if spare >= 0 else 0
        rows, energies = np.empty((n_frames, self.width), np.float32), np.empty(n_frames, np.float32)
        if not n_frames:
            return rows, energies
        cdef Owner scratch = Owner()
        cdef float* out = <float*>address(rows)
        cdef float* out_energies = <float*>address(energies)
        cdef vec* vectors = <vec*>scratch.floats(spectrum.analysis_scratch(&self.plan) * LANES)
        cdef Py_ssize_t count, end, checked = 0, done = 0, hop = self.plan.hop_length
        cdef bint finite = True
        with nogil:
            while finite and done < n_frames:  # the check brings each batch into the cache
                count = min(<Py_ssize_t>LANES, n_frames - done)
                end = samples.shape[0] if done + count == n_frames else (done + count) * hop
                finite = all_within(&samples[checked], end - checked, LARGEST)
                spectrum.analyse(
                    &self.plan, &samples[done * hop], count, out + done * self.width, out_energies + done, vectors
                )
                done, checked = done + count, end
        require_finite(finite, "samples")
        return rows, energies
