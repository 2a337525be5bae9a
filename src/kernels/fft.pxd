"""An in-place, decimation-in-frequency FFT of one signal in each lane. Real and imaginary vectors alternate.

`twiddles` holds cos and -sin of 2 pi k / size for k < size, where `size` counts vectors: twice the complex values.
"""

from libc.stdint cimport int32_t

from simd cimport held, splat, vec


cdef inline void rotate(vec* z, vec real, vec imag, const float* twiddle, bint trivial) noexcept nogil:
    cdef vec cosine = splat(twiddle[0]), sine = splat(twiddle[1])
    if trivial:
        z[0] = real
        z[1] = imag
    else:
        z[0] = real * cosine - imag * sine
        z[1] = real * sine + imag * cosine


cdef inline void butterfly(vec* z, Py_ssize_t gap, const float* twiddles, Py_ssize_t k, bint trivial) noexcept nogil:
    """Two radix-2 steps at once on the complex values `gap` vectors apart, which keeps plain bit-reversed order."""
    cdef vec real[4]
    cdef vec imag[4]
    cdef int i
    for i in range(4):
        real[i], imag[i] = held(z[i * gap]), held(z[i * gap + 1])
    cdef vec even_real = real[0] + real[2], even_imag = imag[0] + imag[2]
    cdef vec a_real = real[0] - real[2], a_imag = imag[0] - imag[2]
    cdef vec odd_real = real[1] + real[3], odd_imag = imag[1] + imag[3]
    cdef vec b_real = real[1] - real[3], b_imag = imag[1] - imag[3]
    z[0] = even_real + odd_real
    z[1] = even_imag + odd_imag
    rotate(z + gap, even_real - odd_real, even_imag - odd_imag, twiddles + 4 * k, trivial)
    rotate(z + 2 * gap, a_real + b_imag, a_imag - b_real, twiddles + 2 * k, trivial)
    rotate(z + 3 * gap, a_real - b_imag, a_imag + b_real, twiddles + 6 * k, trivial)


cdef inline void odd_butterfly(
    vec* z, Py_ssize_t gap, Py_ssize_t radix, const float* twiddles, Py_ssize_t k, Py_ssize_t turn, vec* pairs
) noexcept nogil:
    """A plain DFT of `radix` values, whose root of unity is twiddle `turn`. Outputs r and -r share their products."""
    cdef Py_ssize_t q, r, power
    cdef vec first_real = z[0], first_imag = z[1], a_real, a_imag, b_real, b_imag, cosine, sine
    for q in range(1, radix // 2 + 1):
        for r in range(2):
            pairs[4 * q - 4 + r] = z[q * gap + r] + z[(radix - q) * gap + r]
            pairs[4 * q - 2 + r] = z[q * gap + r] - z[(radix - q) * gap + r]
            z[r] += pairs[4 * q - 4 + r]
    for r in range(1, radix // 2 + 1):
        a_real, a_imag, b_real, b_imag, power = first_real, first_imag, splat(0), splat(0), 0
        for q in range(radix // 2):
            power += r if power + r < radix else r - radix
            cosine, sine = splat(twiddles[2 * power * turn]), splat(twiddles[2 * power * turn + 1])
            a_real += pairs[4 * q] * cosine
            a_imag += pairs[4 * q + 1] * cosine
            b_real += pairs[4 * q + 2] * sine
            b_imag += pairs[4 * q + 3] * sine
        rotate(z + r * gap, a_real - b_imag, a_imag + b_real, twiddles + 2 * r * k, False)
        rotate(z + (radix - r) * gap, a_real + b_imag, a_imag - b_real, twiddles + 2 * (radix - r) * k, False)


cdef inline void halve(
    vec* z, Py_ssize_t size, Py_ssize_t span, const float* twiddles, Py_ssize_t stride
) noexcept nogil:
    """Transform each block of `span` vectors, a power of two."""
    cdef Py_ssize_t block, j
    cdef vec first
    while span > 8:
        for block in range(size // span):
            butterfly(z + block * span, span // 4, twiddles, 0, True)
            for j in range(1, span // 8):
                butterfly(z + block * span + 2 * j, span // 4, twiddles, j * stride, False)
        span //= 4
        stride *= 4
    for block in range(size // span if span > 2 else 0):
        if span == 8:
            butterfly(z + 8 * block, 2, twiddles, 0, True)
        else:
            for j in range(4 * block, 4 * block + 2):
                first = z[j]
                z[j] = first + z[j + 2]
                z[j + 2] = first - z[j + 2]


cdef inline void transform(
    vec* z, Py_ssize_t size, const int32_t* radices, const float* twiddles, vec* scratch
) noexcept nogil:
    """The outputs lie in digit-reversed order: by the odd `radices` first, and then by twos."""
    cdef Py_ssize_t block, j, gap, span = size, stride = 2
    while radices[0]:
        gap = span // radices[0]
        for block in range(size // span):
            for j in range(gap // 2):
                odd_butterfly(
                    z + block * span + 2 * j, gap, radices[0], twiddles, j * stride, gap * stride // 2, scratch
                )
        span, stride = gap, stride * radices[0]
        radices += 1
    halve(z, size, span, twiddles, stride)
