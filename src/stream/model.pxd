"""A model as its pack describes it: a front end, a UBM or an encoder, and their settings. Read-only once made."""

from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.stdio cimport snprintf
from libc.string cimport memcpy, strcmp

cimport packs
from arena cimport MOST_BYTES, Arena, is_counting, take_floats, take_object
from audio cimport analysis, filters
from broadcast cimport calibration, crowd, encoder, network
from broadcast.crowd cimport Crowd
from broadcast.encoder cimport Encoder
from broadcast.network cimport Network
from broadcast.calibration cimport BroadcastSettings
from broadcast.voices cimport VOICE
from interface cimport NO_MEMORY
from kernels cimport spectrum
from kernels.spectrum cimport Analysis
from names cimport likeness
from names.likeness cimport VoiceSpace
from packs cimport Pack, loose_double
from papers cimport settings as paper_settings, ubm
from papers.settings cimport PaperSettings
from papers.ubm cimport Ubm


cdef struct Model:
    char fingerprint[65]  # by which banks and states know their model
    bint is_encoder, has_front_end, has_presets
    Analysis front_end
    double passband  # of the resampler
    # An encoder:
    Network network
    Encoder rested  # on silence, as each stream starts
    Crowd crowd
    VoiceSpace space
    BroadcastSettings broadcast
    # A UBM:
    Ubm ubm
    float* covariance
    PaperSettings lite, paper


cdef inline void read_encoder(Model* self, Arena* arena, Pack* pack) noexcept nogil:
    packs.require(pack, self.has_front_end and not self.front_end.n_cepstra, "an encoder needs log-mel bands")
    network.read(&self.network, arena, pack, self.front_end.n_mels)
    crowd.read(&self.crowd, arena, pack)
    self.passband = packs.number(pack, "passband", 0.5, filters.WHOLE_PASSBAND)
    likeness.read(&self.space, pack, VOICE, &self.crowd)
    packs.section(pack, "calibration.")
    calibration.exchange_thresholds(&self.broadcast, pack)
    if not pack.status:
        encoder.init(&self.rested, arena, &self.network, 8, NULL)


cdef inline void read_ubm(Model* self, Arena* arena, Pack* pack) noexcept nogil:
    packs.section(pack, "")
    self.passband = filters.WHOLE_PASSBAND
    cdef int64_t i, n_components = packs.extent(pack, "means", 0, 1, 1 << 20)
    cdef int64_t n = packs.extent(pack, "means", 1, 1, 4096)
    cdef const loose_double* weights = <loose_double*>packs.view(pack, "weights", "f8", n_components)
    cdef const loose_double* means = <loose_double*>packs.view(pack, "means", "f8", n_components * n)
    cdef const loose_double* variances = <loose_double*>packs.view(pack, "variances", "f8", n_components * n)
    cdef const void* covariance = packs.view(pack, "tables.covariance", "f4", n * n)
    packs.require(
        pack, not self.has_front_end or spectrum.width(&self.front_end) == n, "the front end does not fit the mixture"
    )
    for i in range(0 if pack.status else n_components * n):
        packs.require(
            pack, 0 <= weights[i // n] <= 2 and fabs(means[i]) <= 1e20 and 1e-12 <= variances[i] <= 1e20,
            "the mixture is not valid",
        )
    if pack.status:
        return
    ubm.init(&self.ubm, arena, n_components, n, weights, means, variances)
    self.covariance = take_floats(arena, n * n)
    if not is_counting(arena):
        memcpy(self.covariance, covariance, n * n * sizeof(float))
    self.has_presets = packs.has(pack, "presets.lite.step")
    if self.has_presets:
        packs.section(pack, "presets.lite.")
        paper_settings.exchange(&self.lite, pack)
        packs.section(pack, "presets.paper.")
        paper_settings.exchange(&self.paper, pack)


cdef inline Model* make(Arena* arena, Pack* pack) noexcept nogil:
    """NULL while counting, or after a fault."""
    cdef Model counted
    cdef Model* self = <Model*>take_object(arena, &counted, sizeof(Model))
    packs.section(pack, "")
    self.is_encoder = strcmp(packs.text(pack, "kind"), "encoder") == 0
    if self.is_encoder:
        packs.heading(pack, "encoder", 2)
    else:
        packs.heading(pack, "ubm", 1)
    snprintf(self.fingerprint, sizeof(self.fingerprint), "%s", packs.text(pack, "fingerprint"))
    self.has_front_end = packs.has(pack, "front_end.sample_rate")
    if self.has_front_end:
        analysis.load(&self.front_end, arena, pack)
    if self.is_encoder:
        read_encoder(self, arena, pack)
    else:
        read_ubm(self, arena, pack)
    if arena.used > MOST_BYTES:
        packs.fail(pack, NO_MEMORY, "this model would need over 1 GiB")
    return NULL if pack.status or is_counting(arena) else self
