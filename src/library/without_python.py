"""Cuts Cython's output down to plain C: without_python.py API.c PLAIN.c

Cython wraps a module's types and functions in the code that Python needs to load it. The library has no use for that,
and with it gone no Python header is needed, so it cross-compiles like any C. Cython marks each section of its output.
"""

import re
import sys
from pathlib import Path

PRELUDE = """\
#include <stddef.h>
#include <time.h>
typedef ptrdiff_t Py_ssize_t;
#define PY_LONG_LONG long long
#define CYTHON_INLINE inline
#define CYTHON_UNUSED __attribute__((unused))
#define CYTHON_UNUSED_VAR(x) (void)(x)
#define CYTHON_MAYBE_UNUSED_VAR(x) (void)(x)
#define CYTHON_FALLTHROUGH __attribute__((fallthrough))
#define __PYX_EXTERN_C static
"""


def plain(translated: str) -> str:
    head, *parts = re.split(r"/\* #### Code section: (\w+) ### \*/", translated)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    includes = head.partition("/* Early includes */")[2].partition("#ifdef _OPENMP")[0]
    declarations = sections["module_declarations"][sections["module_declarations"].index("/* Module declarations") :]
    code = sections["string_decls"] + sections["module_code"]
    return PRELUDE + includes + sections["type_declarations"] + declarations + code


Path(sys.argv[2]).write_text(plain(Path(sys.argv[1]).read_text("utf-8")), "utf-8")
