"""Which x86-64 builds of the core this processor and its operating system can run."""


cdef extern from *:
    bint avx2 '__builtin_cpu_supports("avx2")'
    bint fma '__builtin_cpu_supports("fma")'
    bint bmi '__builtin_cpu_supports("bmi")'
    bint avx512f '__builtin_cpu_supports("avx512f")'
    bint avx512dq '__builtin_cpu_supports("avx512dq")'
    bint avx512vl '__builtin_cpu_supports("avx512vl")'
    bint avx512bw '__builtin_cpu_supports("avx512bw")'
    bint avx512vnni '__builtin_cpu_supports("avx512vnni")'


HAS_AVX2 = avx2 and fma and bmi
HAS_AVX512 = HAS_AVX2 and avx512f and avx512dq and avx512vl and avx512bw and avx512vnni
