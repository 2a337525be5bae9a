"""What `cimport ubmfast.capi` links to at run time: the functions of capi.pxd, from this processor's build."""

from ubmfast.native import core

__pyx_capi__ = core.__pyx_capi__
