"""Samples to log-mel or cepstral frames. Each lane holds one frame, so the FFT needs no shuffles."""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from kernels cimport fft
from simd cimport KERNEL, LANES, held, load, splat, store, transpose, vec, vlog, vmax


cdef struct Analysis:
    Py_ssize_t sample_rate, frame_length, hop_length, fft_size, n_mels, n_cepstra, largest_radix
    float preemphasis, floor
    float log_scale  # 1 for natural logarithms
    bint remove_dc
    bint energy_first  # whether the first cepstrum gives way to the log energy,
    float log_gain  # which this brings to the window's scale
    const int32_t* radices  # the odd prime factors of fft_size, and then a zero
    const float* window
    const float* twiddles  # cos and -sin of 2 pi k / fft_size, for k < fft_size
    const int32_t* places  # where the FFT leaves bin k, for k <= fft_size / 2
    const int32_t* band_sizes  # of each mel filter, in fours of bins
    const float* filters  # the filters' weights, end to end,
    const int32_t* bins  # and the offset in floats of the power that each weighs
    const float* cosines  # (eights of cepstra, n_mels, 8)


cdef inline Py_ssize_t width(const Analysis* plan) noexcept nogil:
    """The features in a frame."""
    return plan.n_cepstra if plan.n_cepstra else plan.n_mels


cdef inline Py_ssize_t n_frames_in(const Analysis* plan, Py_ssize_t n_samples) noexcept nogil:
    return 1 + (n_samples - plan.frame_length) // plan.hop_length if n_samples >= plan.frame_length else 0


cdef inline Py_ssize_t analysis_scratch(const Analysis* plan) noexcept nogil:
    """The vectors that `analyse` needs."""
    return plan.fft_size + max(2 * <Py_ssize_t>plan.largest_radix, plan.n_mels + plan.n_cepstra + 3 * LANES)


cdef inline vec gather(
    const Analysis* plan, const float* samples, Py_ssize_t n_frames, vec* frames
) noexcept nogil:
    """Put frame i in lane i, and return each frame's mean."""
    cdef vec tile[LANES]
    cdef vec sums = splat(0)
    cdef Py_ssize_t lane, start = 0, length = plan.frame_length, hop = plan.hop_length, last = length - LANES
    while start < length:
        for lane in range(LANES):
            tile[lane] = load(samples + min(lane, n_frames - 1) * hop + min(start, last))
        transpose(tile)
        for lane in range(LANES):
            frames[min(start, last) + lane] = tile[lane]
        if start > last:  # the last tile overlaps the one before
            for lane in range(start, length):
                sums += frames[lane]
        else:
            for lane in range(LANES // 4):
                sums += (tile[4 * lane] + tile[4 * lane + 1]) + (tile[4 * lane + 2] + tile[4 * lane + 3])
        start += LANES
    return sums / splat(length)


cdef inline vec condition(const Analysis* plan, vec* frames, vec mean) noexcept nogil:
    """Remove the mean, pre-emphasise, window and pad in place. Returns the energy before pre-emphasis."""
    cdef vec x, previous = frames[0] - mean, preemphasis = splat(plan.preemphasis)
    cdef vec energies[4]
    cdef const float* window = plan.window
    cdef Py_ssize_t four, i, length = plan.frame_length
    for i in range(length, length + 3):  # the last four may run over, where the window is zero
        frames[i] = mean
    for i in range(4):
        energies[i] = splat(0)
    for four in range((length + 3) // 4):
        for i in range(4):
            x = frames[4 * four + i] - mean
            energies[i] += x * x
            frames[4 * four + i] = (x - preemphasis * previous) * splat(window[4 * four + i])
            previous = x
    for i in range(length, plan.fft_size):
        frames[i] = splat(0)
    return (energies[0] + energies[1]) + (energies[2] + energies[3])


cdef inline void power_spectrum(const Analysis* plan, vec* z) noexcept nogil:
    """Untangle the real signal's bins k and N/2 - k, and leave four times their power at `places`."""
    cdef Py_ssize_t k, half = plan.fft_size // 2
    cdef const int32_t* places = plan.places
    cdef const float* twiddles = plan.twiddles
    cdef vec odd[2]
    cdef vec* low
    cdef vec* high
    cdef vec low_real, low_imag, high_real, high_imag
    cdef vec real = splat(2) * (z[0] + z[1]), imag = splat(2) * (z[0] - z[1])
    z[0] = real * real
    z[1] = imag * imag
    for k in range(1, half // 2 + 1):
        low = z + places[k]
        high = z + places[half - k]
        low_real, low_imag, high_real, high_imag = held(low[0]), held(low[1]), held(high[0]), held(high[1])
        real = low_real + high_real
        imag = low_imag - high_imag
        fft.rotate(odd, low_imag + high_imag, high_real - low_real, twiddles + 2 * k, False)
        low[0] = (real + odd[0]) * (real + odd[0]) + (imag + odd[1]) * (imag + odd[1])
        high[0] = (real - odd[0]) * (real - odd[0]) + (imag - odd[1]) * (imag - odd[1])


cdef inline void log_mel(const Analysis* plan, const float* power, vec* mels) noexcept nogil:
    cdef const float* weights = plan.filters
    cdef const int32_t* bins = plan.bins
    cdef Py_ssize_t band, _, i
    cdef vec sums[4]
    for band in range(plan.n_mels):
        for i in range(4):
            sums[i] = splat(0)
        for _ in range(plan.band_sizes[band]):
            for i in range(4):
                sums[i] += load(power + bins[i]) * splat(weights[i])
            weights, bins = weights + 4, bins + 4
        mels[band] = (sums[0] + sums[1]) + (sums[2] + sums[3])
    for band in range(plan.n_mels):
        mels[band] = vlog(vmax(mels[band] * splat(0.25), splat(plan.floor))) * splat(plan.log_scale)


cdef inline void cepstra(const Analysis* plan, const vec* mels, vec* out) noexcept nogil:
    cdef vec sums[8]
    cdef const float* cosines = plan.cosines
    cdef Py_ssize_t group, band, i
    for group in range((plan.n_cepstra + 7) // 8):
        for i in range(8):
            sums[i] = splat(0)
        for band in range(plan.n_mels):
            for i in range(8):
                sums[i] += mels[band] * splat(cosines[i])
            cosines += 8
        for i in range(8):
            out[8 * group + i] = sums[i]


cdef inline void scatter(vec* columns, Py_ssize_t n_columns, Py_ssize_t n_frames, float* rows) noexcept nogil:
    """Write lane i as row i."""
    cdef Py_ssize_t lane, start = 0
    while start < n_columns:
        transpose(columns + start)
        for lane in range(n_frames):
            if start + LANES <= n_columns:
                store(rows + lane * n_columns + start, columns[start + lane])
            else:
                memcpy(rows + lane * n_columns + start, columns + start + lane, (n_columns - start) * sizeof(float))
        start += LANES


cdef inline KERNEL analyse(
    const Analysis* plan, const float* samples, Py_ssize_t n_frames, float* rows, float* energies, vec* scratch
) noexcept nogil:
    """Write a row of cepstra (or of log-mel bands, if the plan has none) and a log energy for each frame."""
    cdef vec* mels = scratch + plan.fft_size
    cdef vec* result = mels + plan.n_mels if plan.n_cepstra else mels
    cdef Py_ssize_t count, done = 0
    cdef vec mean, energy
    while done < n_frames:
        count = min(<Py_ssize_t>LANES, n_frames - done)
        mean = gather(plan, samples + done * plan.hop_length, count, scratch)
        if not plan.remove_dc:
            mean = splat(0)
        energy = vlog(vmax(condition(plan, scratch, mean), splat(1e-30)))
        memcpy(energies + done, &energy, count * sizeof(float))
        fft.transform(scratch, plan.fft_size, plan.radices, plan.twiddles, mels)
        power_spectrum(plan, scratch)
        log_mel(plan, <float*>scratch, mels)
        cepstra(plan, mels, result)
        if plan.energy_first:
            result[0] = vmax(energy + splat(plan.log_gain), vlog(splat(plan.floor))) * splat(plan.log_scale)
        scatter(result, width(plan), count, rows + done * width(plan))
        done += count
