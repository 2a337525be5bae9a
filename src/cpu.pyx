"""Which x86-64 builds of the core this processor can run. It must be asked before any of them is loaded."""


cdef extern from "cpu.h":
    bint runs_avx2()
    bint runs_avx512()


HAS_AVX2, HAS_AVX512 = runs_avx2(), runs_avx512()
