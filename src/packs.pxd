"""Packs: the form in which models, banks and states cross the core's boundary. docs/formats.md has the layout.

A pack is a list of named values. The same calls read one and write one, so a stage lists what it stores only once.
Nothing read is trusted. The first fault is kept, and every later call then does nothing, so callers check at the end.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdio cimport snprintf
from libc.string cimport memchr, memcmp, memcpy, memset, strcmp, strlen, strncmp, strncpy

from finite cimport FOREVER, all_within
from interface cimport DAMAGED, NEWER_FORMAT, OK, TOO_SMALL, Status


cdef extern from *:
    """
    typedef float loose_float __attribute__((aligned(1), may_alias));
    typedef double loose_double __attribute__((aligned(1), may_alias));
    """
    # For values read where they lie, as a caller's pack may start at any address.
    ctypedef float loose_float
    ctypedef double loose_double


cdef enum:
    NAME = 48  # bytes
    LARGEST_PACK = 256 << 20


cdef struct Preamble:
    char magic[8]
    uint32_t size, checksum  # of the whole pack, and of its records


cdef struct Record:  # its data follows, padded to 8 bytes
    char name[NAME]
    char type[4]
    uint32_t n_dimensions
    uint32_t shape[3]
    uint32_t n_bytes


cdef struct Pack:
    char* data
    int64_t size, at
    bint writing
    bint lenient  # whether a number that is not there keeps the value that it had
    Status status
    char prefix[NAME]  # of the names that follow
    char numbered[NAME]
    Record found  # the last record looked for
    char problem[160]


cdef inline void fail(Pack* pack, Status status, const char* problem) noexcept nogil:
    if pack.status == OK:
        pack.status = status
        snprintf(pack.problem, sizeof(pack.problem), "%s", problem)


cdef inline bint require(Pack* pack, bint holds, const char* problem) noexcept nogil:
    """Returns whether all is well so far."""
    if not holds:
        fail(pack, DAMAGED, problem)
    return pack.status == OK


cdef inline void refuse(Pack* pack, const char* name) noexcept nogil:
    cdef char problem[160]
    snprintf(problem, sizeof(problem), "%s%s is missing or not valid", pack.prefix, name)
    fail(pack, DAMAGED, problem)


cdef inline uint32_t checksum(const char* data, int64_t size) noexcept nogil:
    """Adler-32. Its sums cannot overflow within 4,096 bytes."""
    cdef uint32_t low = 1, high = 0
    cdef int64_t block, i
    for block in range((size + 4095) // 4096):
        for i in range(4096 * block, min(4096 * (block + 1), size)):
            low += <uint8_t>data[i]
            high += low
        low, high = low % 65521, high % 65521
    return high << 16 | low


cdef inline int item_size(const char* type) noexcept nogil:
    """Types have numpy's codes, such as f4."""
    return type[1] - c"0"


cdef inline int64_t span_of(const Record* record) noexcept nogil:
    return sizeof(Record) + (<int64_t>record.n_bytes + 7) // 8 * 8


cdef inline Pack reader(const void* data, size_t size, bint verify) noexcept nogil:
    """Checks that the records fill the pack exactly, so that looking for one stays in bounds."""
    cdef Pack pack
    cdef Preamble preamble
    cdef int64_t at = sizeof(Preamble)
    memset(&pack, 0, sizeof(pack))
    if not require(&pack, data != NULL and sizeof(Preamble) <= size <= LARGEST_PACK, "not a ubmfast pack"):
        return pack
    pack.data, pack.size, pack.at = <char*>data, size, at
    memcpy(&preamble, data, sizeof(preamble))
    require(&pack, memcmp(preamble.magic, b"UBMFAST", 7) == 0, "not a ubmfast pack")
    if preamble.magic[7] > 1:
        fail(&pack, NEWER_FORMAT, "this pack needs a newer ubmfast")
    require(&pack, preamble.size == size, "it is cut short, or has grown")
    require(&pack, not verify or preamble.checksum == checksum(pack.data + at, size - at), "its checksum is wrong")
    while at < pack.size and require(&pack, at + <int64_t>sizeof(Record) <= pack.size, "its last record is cut short"):
        memcpy(&pack.found, pack.data + at, sizeof(Record))
        at += span_of(&pack.found)
    require(&pack, at == pack.size, "its last record is cut short")
    return pack


cdef inline Pack writer(void* data, size_t size) noexcept nogil:
    """What does not fit is only counted, so `at` ends as the size needed."""
    cdef Pack pack
    memset(&pack, 0, sizeof(pack))
    pack.data, pack.size, pack.at, pack.writing = <char*>data, min(size, <size_t>LARGEST_PACK), sizeof(Preamble), True
    return pack


cdef inline void seal(Pack* pack) noexcept nogil:
    cdef Preamble preamble
    if pack.at > pack.size:
        fail(pack, TOO_SMALL, "the buffer is too small")
        return
    memcpy(preamble.magic, b"UBMFAST\x01", 8)
    preamble.size, preamble.checksum = pack.at, checksum(pack.data + sizeof(Preamble), pack.at - sizeof(Preamble))
    memcpy(pack.data, &preamble, sizeof(preamble))


cdef inline void section(Pack* pack, const char* prefix) noexcept nogil:
    snprintf(pack.prefix, NAME, "%s", prefix)


cdef inline void stage(Pack* pack, const char* name) noexcept nogil:
    """The section of a state that belongs to one stage."""
    snprintf(pack.prefix, NAME, "stages.%s.", name)


cdef inline const char* numbered(Pack* pack, const char* pattern, int number) noexcept nogil:
    """A name with a number in the place of %d. It lasts until the next one is made."""
    snprintf(pack.numbered, NAME, pattern, number)
    return pack.numbered


cdef inline void full_name(const Pack* pack, const char* name, char* whole) noexcept nogil:
    """NAME bytes, padded with zeros."""
    cdef size_t before = strlen(pack.prefix)
    memset(whole, 0, NAME)
    memcpy(whole, pack.prefix, before)
    memcpy(whole + before, name, min(strlen(name), NAME - 1 - before))


cdef inline void put(
    Pack* pack, const char* name, const char* type, const void* values, int64_t n_bytes, int64_t length
) noexcept nogil:
    """A `length` of -1 makes it a value of the header, and not an array."""
    cdef Record record
    memset(&record, 0, sizeof(record))
    full_name(pack, name, record.name)
    strncpy(record.type, type, 3)
    record.n_dimensions, record.shape[0], record.n_bytes = length >= 0, max(length, 0), n_bytes
    if pack.at + span_of(&record) <= pack.size:
        memset(pack.data + pack.at, 0, span_of(&record))
        memcpy(pack.data + pack.at, &record, sizeof(record))
        memcpy(pack.data + pack.at + sizeof(record), values, n_bytes)
    pack.at += span_of(&record)


cdef inline const char* find(Pack* pack, const char* name) noexcept nogil:
    """A record's data, or NULL. The search goes on from the last one found, so reading in order takes linear time."""
    cdef char whole[NAME]
    cdef const char* record
    cdef int64_t left = pack.size - sizeof(Preamble)
    full_name(pack, name, whole)
    while left > 0 and pack.status == OK:
        if pack.at == pack.size:
            pack.at = sizeof(Preamble)
        record = pack.data + pack.at
        memcpy(&pack.found, record, sizeof(Record))
        pack.at += span_of(&pack.found)
        left -= span_of(&pack.found)
        if memcmp(pack.found.name, whole, NAME) == 0:
            if is_of(pack, "no"):
                break
            return record + sizeof(Record)
    return NULL


cdef inline bint is_of(const Pack* pack, const char* type) noexcept nogil:
    return strncmp(pack.found.type, type, 4) == 0


cdef inline bint has(Pack* pack, const char* name) noexcept nogil:
    """Whether a value is there, and is not None."""
    cdef int64_t before = pack.at
    cdef bint there = find(pack, name) != NULL
    pack.at = before
    return there


# Reading alone. After a fault these return the lowest value allowed, an empty text, or NULL.

cdef inline const void* view(Pack* pack, const char* name, const char* type, int64_t length) noexcept nogil:
    """An array where it lies."""
    cdef const char* data = find(pack, name)
    if data != NULL and is_of(pack, type) and pack.found.n_bytes == length * item_size(type):
        return data
    refuse(pack, name)
    return NULL


cdef inline Py_ssize_t extent(Pack* pack, const char* name, int axis, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    """An array's length along one axis."""
    if has(pack, name) and low <= <int64_t>pack.found.shape[axis] <= high:
        return pack.found.shape[axis]
    refuse(pack, name)
    return low


cdef inline const char* text(Pack* pack, const char* name) noexcept nogil:
    cdef const char* data = find(pack, name)
    if data != NULL and is_of(pack, "tx") and memchr(data, 0, pack.found.n_bytes) != NULL:
        return data
    refuse(pack, name)
    return ""


cdef inline double number(Pack* pack, const char* name, double low, double high) noexcept nogil:
    cdef double value = low
    real(pack, name, &value, low, high)
    return value


cdef inline Py_ssize_t count(Pack* pack, const char* name, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    cdef int64_t value = low
    integer(pack, name, &value, low, high)
    return value


# Reading or writing, as the pack is. A number that is refused leaves the variable as it was.

cdef inline void out_of_range(Pack* pack, const char* name, double low, double high) noexcept nogil:
    cdef char problem[160]
    snprintf(problem, sizeof(problem), "%s%s must be from %g to %g", pack.prefix, name, low, high)
    fail(pack, DAMAGED, problem)


cdef inline void real(Pack* pack, const char* name, double* value, double low, double high) noexcept nogil:
    if pack.writing:
        put(pack, name, "f8", value, 8, -1)
        return
    cdef const char* data = find(pack, name)
    cdef int64_t whole
    cdef double found
    if data == NULL and pack.lenient:
        return
    if data == NULL or pack.found.n_bytes != 8 or not (is_of(pack, "f8") or is_of(pack, "i8")):
        refuse(pack, name)
        return
    memcpy(&whole, data, 8)
    found = (<const loose_double*>data)[0] if is_of(pack, "f8") else <double>whole
    if low <= found <= high:
        value[0] = found
    else:
        out_of_range(pack, name, low, high)


cdef inline void single(Pack* pack, const char* name, float* value, double low, double high) noexcept nogil:
    cdef double wide = value[0]
    real(pack, name, &wide, low - 1e-7 * abs(low), high + 1e-7 * abs(high))  # a limit may round outwards as a float
    value[0] = wide


cdef inline void integer(Pack* pack, const char* name, int64_t* value, int64_t low, int64_t high) noexcept nogil:
    if pack.writing:
        put(pack, name, "i8", value, 8, -1)
        return
    cdef const char* data = find(pack, name)
    cdef int64_t found
    if data == NULL and pack.lenient:
        return
    if data == NULL or pack.found.n_bytes != 8 or not (is_of(pack, "i8") or is_of(pack, "b8") or is_of(pack, "l8")):
        refuse(pack, name)
        return
    memcpy(&found, data, 8)
    if low <= found <= high:
        value[0] = found
    else:
        out_of_range(pack, name, low, high)


cdef inline void counter(Pack* pack, const char* name, int64_t* value) noexcept nogil:
    integer(pack, name, value, 0, FOREVER)


cdef inline void flag(Pack* pack, const char* name, bint* value) noexcept nogil:
    cdef int64_t whole = value[0] != 0
    if pack.writing:
        put(pack, name, "b8", &whole, 8, -1)
    else:
        integer(pack, name, &whole, 0, 1)
        value[0] = whole


cdef inline void array(Pack* pack, const char* name, const char* type, void* values, int64_t length) noexcept nogil:
    cdef const void* data
    if pack.writing:
        put(pack, name, type, values, length * item_size(type), length)
    elif (data := view(pack, name, type, length)) != NULL:
        memcpy(values, data, pack.found.n_bytes)


cdef inline void floats(Pack* pack, const char* name, float* values, int64_t length, float limit) noexcept nogil:
    array(pack, name, "f4", values, length)
    if not pack.writing and not all_within(values, length, limit):
        refuse(pack, name)


cdef inline void counters(Pack* pack, const char* name, int64_t* values, int64_t length, int64_t high) noexcept nogil:
    cdef int64_t i
    array(pack, name, "i8", values, length)
    for i in range(length):
        if not 0 <= values[i] <= high:
            refuse(pack, name)


cdef inline bint says(Pack* pack, const char* name, const char* expected) noexcept nogil:
    """Write a text, or say whether the pack holds the same."""
    if not pack.writing:
        return strcmp(text(pack, name), expected) == 0
    put(pack, name, "tx", expected, strlen(expected) + 1, -1)
    return True


cdef inline bint equals(Pack* pack, const char* name, int64_t expected) noexcept nogil:
    """Write a whole number, or say whether the pack holds the same."""
    cdef int64_t found = expected
    counter(pack, name, &found)
    return found == expected


cdef inline void heading(Pack* pack, const char* kind, int64_t version) noexcept nogil:
    """What every pack starts with. Python migrates older versions before they get here."""
    cdef int64_t found = version
    section(pack, "")
    require(pack, says(pack, "kind", kind), "it is another kind of file")
    counter(pack, "version", &found)
    if found > version:
        fail(pack, NEWER_FORMAT, "this format needs a newer ubmfast")
    require(pack, found == version, "its format is old; export it again")


cdef inline bint optional(Pack* pack, const char* name, bint given) noexcept nogil:
    """Whether a value that may be None is there. In writing, that is `given`, and the None is written if not."""
    if not pack.writing:
        return has(pack, name)
    if not given:
        put(pack, name, "no", name, 0, -1)
    return given
