"""The core's Python face, built once for each instruction set. ubmfast/_builds/core.pyi describes it.

Each class owns some memory and hands arrays to the stages, which hold all the logic and know nothing of Python.
"""

cimport cython
from cpython.buffer cimport PyBuffer_Release
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int16_t, int64_t, uint8_t

cimport packs
from arena cimport MOST_BYTES, Arena, counting, needed, over, take
from audio cimport analysis, converter, filters, framer
from audio.pcm cimport FLOAT32, INT16, Encoding, Pcm, is_finite
from broadcast cimport calibration, crowd, encoder, tracker
from broadcast.voices cimport VOICE
from finite cimport FOREVER, LARGEST, all_within
from interface cimport EVENTS_WAITING, FINISHED, OK, WRONG_MODEL, WRONG_OPTIONS, Event, Status, VoiceModel
from kernels cimport divergence, grouping, mixture, paths, peak, polyphase, spectrum
from names cimport bank, likeness, roster
from papers cimport adaptation, peaks, settings as paper_settings, ubm
from precise cimport host, telephone
from python cimport sinks
from python.buffers cimport address, borrow, reader, require_finite, require_width
from simd cimport LANES, WIDEST, round_up, sum_of, vec
from stream cimport model, state, stopwatch, stream, trace, turns

from ubmfast cimport capi

import numpy as np

LANE_COUNT = LANES
LONGEST_TURN = turns.LONGEST_TURN
NOBODY = roster.NOBODY


class Mismatch(ValueError):
    """A bank or a state that is whole, but was made with another model or other options."""


cdef int check(const packs.Pack* pack) except -1:
    if pack.status == OK:
        return 0
    problem = pack.problem.decode(errors="replace")
    if pack.status == EVENTS_WAITING:
        raise RuntimeError(problem)
    raise (Mismatch if pack.status == WRONG_MODEL or pack.status == WRONG_OPTIONS else ValueError)(problem)


cdef class Owner:
    """One block of zeroed memory, which lasts as long as the object."""

    cdef void* memory

    def __dealloc__(self):
        PyMem_RawFree(self.memory)

    cdef int allocate(self, Arena* arena) except -1:
        """Give an arena the memory that it has counted."""
        if needed(arena) <= MOST_BYTES:
            self.memory = PyMem_RawCalloc(needed(arena), 1)
        if self.memory == NULL:
            raise MemoryError(f"this would need {needed(arena) >> 20} MB")
        arena[0] = over(self.memory)
        return 0

    cdef float* floats(self, int64_t n) except NULL:
        cdef Arena arena = counting()
        take(&arena, n * sizeof(float))
        self.allocate(&arena)
        return <float*>take(&arena, 0)


@cython.final
cdef class Analyser(Owner):
    cdef spectrum.Analysis plan

    def __cinit__(self, bytes front_end):
        cdef packs.Pack pack = reader(front_end)
        cdef Arena arena = counting()
        analysis.load(&self.plan, &arena, &pack)
        self.allocate(&arena)
        analysis.load(&self.plan, &arena, &pack)
        check(&pack)

    def analyse(self, const float[::1] samples):
        n_frames, scratch = spectrum.n_frames_in(&self.plan, samples.shape[0]), Owner()
        rows, energies = np.empty((n_frames, spectrum.width(&self.plan)), np.float32), np.empty(n_frames, np.float32)
        cdef float* out = <float*>address(rows)
        cdef float* out_energies = <float*>address(energies)
        cdef vec* vectors = <vec*>scratch.floats(spectrum.analysis_scratch(&self.plan) * LANES)
        with nogil:
            finite = framer.analyse_signal(&self.plan, &samples[0], samples.shape[0], out, out_energies, vectors)
        require_finite(finite, "samples")
        return rows, energies


@cython.final
cdef class FilterBank(Owner):
    cdef polyphase.Filter filter

    def __cinit__(self, int64_t source_rate, int64_t target_rate):
        cdef Arena arena = counting()
        filters.init(&self.filter, &arena, source_rate, target_rate, filters.WHOLE_PASSBAND)
        self.allocate(&arena)
        filters.init(&self.filter, &arena, source_rate, target_rate, filters.WHOLE_PASSBAND)


@cython.final
cdef class Converter(Owner):
    cdef converter.Converter converter
    cdef framer.Framer framer
    cdef FilterBank filters
    cdef Analyser analyser

    def __cinit__(self, Py_ssize_t n_channels, FilterBank low_pass, Analyser analyser=None):
        cdef Arena arena = counting()
        self.filters, self.analyser = low_pass, analyser
        self.lay_out(&arena, n_channels)
        self.allocate(&arena)
        self.lay_out(&arena, n_channels)

    cdef void lay_out(self, Arena* arena, Py_ssize_t n_channels) noexcept:
        converter.init(&self.converter, arena, n_channels, NULL if self.filters is None else &self.filters.filter)
        if self.analyser is not None:
            framer.init(&self.framer, arena, &self.analyser.plan)

    cdef object converted(self, Pcm pcm, bint last):
        cdef Py_ssize_t n = 1 + converter.most_outputs(&self.converter, pcm.n)  # with room to spare, it takes them all
        cdef float* out
        if self.analyser is None:
            mono = np.empty(n, np.float32)
            out = <float*>address(mono)
            with nogil:
                n = converter.pull(&self.converter, &pcm, out, n)
            return mono[:n]
        n = (self.framer.filled + n) // self.framer.plan.hop_length
        rows, energies = np.empty((n, spectrum.width(self.framer.plan)), np.float32), np.empty(n, np.float32)
        out = <float*>address(rows)
        cdef float* out_energies = <float*>address(energies)
        with nogil:
            n = framer.extract(&self.framer, &self.converter, &pcm, last, out, out_energies)
        return rows[:n], energies[:n]

    def finish(self):
        return self.converted(converter.tail(&self.converter), True)

    def convert(self, array):
        cdef Py_buffer view
        cdef Pcm pcm
        if not borrow(array, self.converter.downmix.n_channels, &view, &pcm):
            raise ValueError("these samples do not fit the converter")
        try:
            require_finite(is_finite(&pcm), "samples")
            return self.converted(pcm, False)
        finally:
            PyBuffer_Release(&view)


cdef int check_frames(const float[:, ::1] frames, Py_ssize_t width) except -1:
    require_width(frames.shape[1], width, "frames")
    return require_finite(all_within(&frames[0, 0], frames.shape[0] * width, LARGEST), "features")


@cython.final
cdef class Scorer(Owner):
    cdef ubm.Ubm ubm

    def __cinit__(self, const double[::1] weights, const double[:, ::1] means, const double[:, ::1] variances):
        cdef Arena arena = counting()
        ubm.init(&self.ubm, &arena, means.shape[0], means.shape[1], NULL, NULL, NULL)
        self.allocate(&arena)
        ubm.init(&self.ubm, &arena, means.shape[0], means.shape[1], &weights[0], &means[0, 0], &variances[0, 0])

    def score(self, const float[:, ::1] frames, bint posteriors):
        require_width(frames.shape[1], self.ubm.gmm.n_features, "frames")
        scores, scratch = np.empty(frames.shape[0], np.float32), Owner()
        shares = np.empty((frames.shape[0], self.ubm.n_components), np.float32) if posteriors else None
        cdef float* block = scratch.floats(ubm.block_size(&self.ubm, frames.shape[0]))
        cdef float* out = <float*>address(scores)
        cdef float* out_shares = <float*>address(shares) if posteriors else NULL
        with nogil:
            finite = ubm.score(&self.ubm, &frames[0, 0], frames.shape[0], out, out_shares, block)
        require_finite(finite, "features")
        return scores, shares

    def classify(self, const float[:, ::1] frames):
        check_frames(frames, self.ubm.gmm.n_features)
        components, scratch = np.empty(frames.shape[0], np.intp), Owner()
        cdef Py_ssize_t* out = <Py_ssize_t*>address(components)
        cdef float* block = scratch.floats(ubm.block_size(&self.ubm, frames.shape[0]))
        with nogil:
            ubm.classify(&self.ubm, &frames[0, 0], frames.shape[0], out, block)
        return components

    def accumulate(self, const float[:, ::1] frames):
        require_width(frames.shape[1], self.ubm.gmm.n_features, "frames")
        shape, scratch = (self.ubm.n_components, frames.shape[1]), Owner()
        counts, sums, squares = np.zeros(self.ubm.n_components), np.zeros(shape), np.zeros(shape)
        cdef ubm.Totals totals = ubm.Totals(
            <double*>address(counts), <double*>address(sums), <double*>address(squares), 0
        )
        cdef float* block = scratch.floats(ubm.totalling_size(&self.ubm))
        with nogil:
            finite = ubm.add_to_totals(&self.ubm, &frames[0, 0], frames.shape[0], &totals, block)
        require_finite(finite, "features")
        return counts, sums, squares, totals.log_likelihood


def mean_scores(list scorers, const float[:, ::1] frames):
    cdef Scorer scorer
    cdef int64_t size = 0, n_frames = frames.shape[0]
    for scorer in scorers:
        require_width(frames.shape[1], scorer.ubm.gmm.n_features, "frames")
        size = max(size, ubm.block_size(&scorer.ubm, n_frames))
    check_frames(frames, frames.shape[1])
    means, scratch = [], Owner()
    cdef float* block = scratch.floats(size + n_frames)
    for scorer in scorers:
        with nogil:
            mixture.score_frames(&scorer.ubm.gmm, &frames[0, 0], n_frames, block + size, block)
        means.append(sum_of(block + size, n_frames) / n_frames)
    return np.array(means)


def window_divergences(const float[:, :, ::1] former, const float[:, :, ::1] latter, bint means):
    cdef Py_ssize_t n = former.shape[2], longest = max(former.shape[1], latter.shape[1])
    result, scratch = np.empty(former.shape[0], np.float32), Owner()
    cdef float* out = <float*>address(result)
    cdef float* block = scratch.floats(2 * divergence.gaussian_size(n) + longest * round_up(n, WIDEST))
    with nogil:
        divergence.compare_windows(
            &former[0, 0, 0], former.shape[1], &latter[0, 0, 0], latter.shape[1], former.shape[0], n, means, out, block
        )
    return result


def multiply_adds(Py_ssize_t n_rounds, float gain=0.5):
    return n_rounds * peak.CHAINS * LANES, peak.multiply_adds(n_rounds, gain)


@cython.final
cdef class SpeakerModel(Owner):
    cdef adaptation.SpeakerModel speaker
    cdef Scorer scorer

    def __cinit__(self, Scorer scorer not None, float relevance, const float[:, ::1] sums=None, double n_frames=0):
        cdef Arena arena = counting()
        adaptation.init(&self.speaker, &arena, &scorer.ubm, relevance, False)
        self.allocate(&arena)
        adaptation.init(&self.speaker, &arena, &scorer.ubm, relevance, False)
        self.scorer, self.speaker.n_frames = scorer, n_frames
        if sums is not None:
            np.asarray(self.sums())[:] = sums

    cdef float[:, ::1] sums(self):
        """The masses, and then the moments, which follow them in the arena."""
        return <float[:1 + self.speaker.gmm.n_features, :self.speaker.gmm.width]>self.speaker.masses

    def update(self, const float[:, ::1] frames):
        check_frames(frames, self.speaker.gmm.n_features)
        adaptation.learn(&self.speaker, &frames[0, 0], frames.shape[0])

    def read(self):
        return np.array(self.sums()), self.speaker.n_frames


@cython.final
cdef class Peaks(Owner):
    cdef peaks.Peaks peaks

    def __cinit__(self, bytes settings, Py_ssize_t n_reliable, const float[:, ::1] covariance):
        cdef packs.Pack pack = reader(settings)
        cdef Arena arena = counting()
        packs.section(&pack, "settings.")
        paper_settings.exchange(&self.peaks.settings, &pack)
        check(&pack)
        peaks.init(&self.peaks, &arena, &self.peaks.settings, n_reliable, covariance.shape[0], NULL)
        self.allocate(&arena)
        peaks.init(&self.peaks, &arena, &self.peaks.settings, n_reliable, covariance.shape[0], &covariance[0, 0])

    def push(self, const float[:, ::1] reliable):
        if not 0 < reliable.shape[0] <= self.peaks.n_reliable or reliable.shape[1] != self.peaks.n_features:
            raise ValueError("these frames do not fit a sub-segment")
        return peaks.add(&self.peaks, &reliable[0, 0], reliable.shape[0])


def check_settings(bytes settings, bint is_broadcast):
    cdef packs.Pack pack = reader(settings)
    cdef model.Model kind
    cdef stream.Plan plan = stream.blank_plan(&kind)
    kind.is_encoder = is_broadcast
    state.exchange_settings(&plan, &pack)
    check(&pack)


@cython.final
cdef class Model(Owner):
    cdef model.Model* model

    def __cinit__(self, bytes description):
        cdef packs.Pack pack = reader(description)
        cdef Arena arena = counting()
        model.make(&arena, &pack)
        check(&pack)
        self.allocate(&arena)
        self.model = model.make(&arena, &pack)
        check(&pack)

    def crowdings(self, const float[:, ::1] voices):
        require_width(voices.shape[1], VOICE, "voices")
        return np.array([crowd.crowding(&self.model.crowd, &voices[i, 0]) for i in range(voices.shape[0])])


@cython.final
cdef class Encoder(Owner):
    cdef encoder.Encoder encoder
    cdef Model model

    def __cinit__(self, Model shared not None, Py_ssize_t batch):
        cdef Arena arena = counting()
        self.model = shared
        encoder.init(&self.encoder, &arena, &shared.model.network, batch, &shared.model.rested)
        self.allocate(&arena)
        encoder.init(&self.encoder, &arena, &shared.model.network, batch, &shared.model.rested)

    def encode(self, const float[:, ::1] frames):
        check_frames(frames, self.encoder.network.n_bands)
        n_ticks = (self.encoder.filled + frames.shape[0]) // (2 * self.encoder.batch) * self.encoder.batch
        voices = np.empty((n_ticks, VOICE), np.float32)
        logits = np.empty((n_ticks, self.encoder.network.n_logits), np.float32)
        cdef float* out_voices = <float*>address(voices)
        cdef float* out_logits = <float*>address(logits)
        with nogil:
            encoder.encode(&self.encoder, &frames[0, 0], frames.shape[0], out_voices, out_logits)
        return voices, logits


@cython.final
cdef class Host:
    cdef VoiceModel voice_model
    cdef bytes name
    cdef object embed

    def __cinit__(self, bytes name, size_t width, float noise, float strangers, float spread, embed):
        self.name, self.embed = name, embed
        self.voice_model = VoiceModel(name, width, noise, strangers, spread, answer, NULL)
        if not host.is_usable(&self.voice_model):
            raise ValueError("this voice model's width or calibration is out of range")

    @property
    def rule(self):
        cdef grouping.Rule rule = host.rule_of(&self.voice_model)
        return rule.noise, rule.same, rule.slack, rule.coherence


cdef int answer(void* context, const float* samples, size_t count, float* vector) noexcept nogil:
    """An error waits on its stream until the push is over, so that no audio and no event is lost."""
    with gil:
        asking = <Stream>context
        try:
            if asking.failure is None:
                clip = np.array(<float[:count]><float*>samples)
                np.asarray(<float[:asking.host.voice_model.width]>vector)[:] = asking.host.embed([clip])[0]
        except BaseException as error:
            asking.failure = error
        return asking.failure is not None


def group(float[:, :, ::1] matrices, const float[:, ::1] facts, rule, Py_ssize_t most):
    cdef Py_ssize_t i, n = facts.shape[0]
    if not (0 < n == matrices.shape[1] == matrices.shape[2] and matrices.shape[0] == 3 and facts.shape[1] == 4):
        raise ValueError("these shapes do not fit each other")
    scratch = Owner()
    cdef grouping.Grouping found
    found.n, found.dots = n, &matrices[0, 0, 0]
    found.handovers, found.dissents = &matrices[1, 0, 0], &matrices[2, 0, 0]
    found.groups = <grouping.Group*>scratch.floats(n * sizeof(grouping.Group) // sizeof(float))
    found.rule.noise, found.rule.same, found.rule.slack, found.rule.coherence = rule
    for i in range(n):
        found.groups[i].mass, found.groups[i].squares = facts[i, 0], facts[i, 1]
        found.groups[i].count, found.groups[i].crowding = facts[i, 2], facts[i, 3]
    with nogil:
        grouping.group(&found, max(most, 1))
    return np.array([found.groups[i].leader for i in range(n)], np.intp)


def line_crowding(const float[::1] samples):
    return telephone.crowding_of(&samples[0], samples.shape[0])


def best_pieces(const float[:, ::1] voices, const float[::1] prices, float spread, Py_ssize_t longest):
    require_width(voices.shape[1], VOICE, "voices")
    cdef Py_ssize_t n = min(voices.shape[0], prices.shape[0])
    cdef double[::1] scores = np.empty(n + 1)
    cdef Py_ssize_t[::1] starts = np.zeros(n + 1, np.intp)
    with nogil:
        paths.best_pieces(&voices[0, 0], &prices[0], n, spread, longest, &scores[0], &starts[0])
    return np.asarray(starts)


def best_speakers(const float[:, ::1] fits, const float[::1] prices):
    cdef Py_ssize_t n = min(fits.shape[0], prices.shape[0]), n_speakers = fits.shape[1]
    cdef double[::1] scores = np.zeros(n_speakers + 1)
    cdef uint8_t[::1] switched = np.zeros(n * n_speakers + 1, np.uint8)
    cdef Py_ssize_t[::1] path = np.zeros(n, np.intp)
    with nogil:
        paths.best_speakers(&fits[0, 0], &prices[0], n, n_speakers, &scores[0], &switched[0], &path[0])
    return np.asarray(path)


@cython.final
cdef class VoiceSpace:
    cdef likeness.VoiceSpace space
    cdef Model model

    def __cinit__(self, shared):
        if isinstance(shared, Host):
            self.space = host.space_of(&(<Host>shared).voice_model)
        else:
            self.model = shared
            self.space = self.model.model.space

    @property
    def width(self):
        return self.space.width

    @property
    def threshold(self):
        return self.space.threshold

    def prepare(self, const float[:, ::1] voices):
        require_width(voices.shape[1], self.space.width, "voices")
        cdef float[:, ::1] rows = np.empty((voices.shape[0], self.space.width + 2), np.float32)
        cdef Py_ssize_t i
        with nogil:
            for i in range(voices.shape[0]):
                likeness.prepare(&self.space, &voices[i, 0], &rows[i, 0])
        return np.asarray(rows)

    def raised(self, const float[::1] closeness):
        cdef bank.Rivals rivals = bank.no_rivals()
        for i in range(closeness.shape[0]):
            bank.add_rival(&rivals, closeness[i])
        return bank.raised(&self.space, rivals)


@cython.final
cdef class Bank(Owner):
    cdef bank.Bank* bank
    cdef VoiceSpace space

    def __cinit__(self, VoiceSpace space not None, bytes description, bytes fingerprint):
        cdef packs.Pack pack = reader(description)
        cdef Arena arena = counting()
        bank.make(&arena, &pack, &space.space, fingerprint)
        self.allocate(&arena)
        self.space, self.bank = space, bank.make(&arena, &pack, &space.space, fingerprint)
        check(&pack)

    def match(self, const float[::1] voice, float threshold, const float[:, ::1] others):
        require_width(voice.shape[0], self.space.space.width, "voices")
        require_width(others.shape[1], self.space.space.width, "voices")
        scratch, keys = Owner(), np.zeros(others.shape[0], np.int64)
        cdef likeness.Terms* terms = <likeness.Terms*>scratch.floats(3 * others.shape[0])
        cdef bank.Voices rivals = bank.Voices(others.shape[0], <float*>&others[0, 0], terms, <int64_t*>address(keys))
        for i in range(rivals.n):
            terms[i] = likeness.terms_of(&self.space.space, &others[i, 0])
        cdef bank.Match found = bank.match(self.bank, &voice[0], threshold, &rivals, -1)
        return self.bank.names[found.index].decode() if found.named else None, found.score


def key_of(str name):
    return bank.key_of(name.encode())


@cython.final
cdef class Stream(Owner):
    cdef stream.Stream* stream
    cdef Model model
    cdef Bank bank
    cdef object gallery
    cdef Owner bins
    cdef bint busy
    cdef Host host
    cdef object failure  # of the host,
    cdef list held  # and the events of the call that raised it
    cdef sinks.Sink ticks, samples

    def __cinit__(
        self, Model shared not None, bytes settings, int sample_rate, int n_channels, frame_rate, Host hosted=None
    ):
        cdef packs.Pack pack = reader(settings)
        cdef stream.Plan plan = stream.blank_plan(shared.model)
        cdef Arena arena = counting()
        plan.sample_rate, plan.n_channels, plan.broadcast = sample_rate, n_channels, shared.model.broadcast
        calibration.choose_preset(&plan.broadcast, hosted is not None)
        if hosted is not None:
            self.host, plan.voice_model = hosted, hosted.voice_model
            plan.voice_model.context = <void*>self
        if frame_rate is not None:
            plan.frame_rate = frame_rate or -1  # zero would mean samples
        state.exchange_settings(&plan, &pack)
        check(&pack)
        if stream.fault_in(&plan) != NULL:
            raise ValueError(stream.fault_in(&plan).decode())
        stream.make(&arena, &plan)
        self.allocate(&arena)
        self.model, self.stream = shared, stream.make(&arena, &plan)

    def __dealloc__(self):
        sinks.empty(&self.ticks)
        sinks.empty(&self.samples)

    cdef list handed(self, list events):
        if self.held is not None:
            events, self.held = self.held + events, None
        if self.failure is None:
            return events
        failure, self.failure, self.held = self.failure, None, events
        raise failure

    cdef int enter(self) except -1:
        if self.busy:
            raise RuntimeError("this stream is in use by another thread, or open in C; give each thread its own")
        self.busy = True
        return 0

    cdef int start_push(self) except -1:
        if self.stream.phase != stream.OPEN:
            raise ValueError("this stream is finished; call reset() to start another")
        return self.enter()

    cdef int follow_gallery(self) except -1:
        cdef Bank latest = None if self.gallery is None else self.gallery._banks[stream.voiceprinter(&self.stream.plan)]
        if latest is not self.bank:
            roster.set_bank(&self.stream.roster, NULL if latest is None else latest.bank)
            self.bank = latest
        return 0

    cdef int drain(self, list events) except -1:
        cdef Event event
        if not stream.may_have_events(self.stream):
            return 0
        self.follow_gallery()
        while stream.next_event(self.stream, &event):
            events.append((
                event.kind, event.start, event.end, event.name.decode() if event.name else event.speaker,
                event.confidence, event.content, event.decided_at,
            ))
        return 0

    def push(self, array):
        cdef Py_buffer view
        cdef Pcm pcm
        cdef bint finite
        if not stream.takes_samples(self.stream) or not borrow(array, self.stream.plan.n_channels, &view, &pcm):
            return None
        events = []
        try:
            self.start_push()
            try:
                if stream.can_wait(self.stream, &pcm):  # which is over sooner than another thread could take the GIL
                    finite = stream.take(self.stream, &pcm)
                else:
                    with nogil:
                        finite = stream.take(self.stream, &pcm)
                require_finite(finite, "samples")
                self.drain(events)
                while pcm.done < pcm.n:
                    with nogil:
                        stream.advance(self.stream, &pcm)
                    self.drain(events)
                return self.handed(events)
            finally:
                self.busy = False
        finally:
            PyBuffer_Release(&view)

    def push_rows(self, const float[:, ::1] rows, const uint8_t[::1] speech, const float[:, ::1] logits):
        cdef Py_ssize_t t = 0, n = rows.shape[0], n_logits = self.model.model.network.n_logits
        cdef bint are_ticks = self.model.model.is_encoder
        check_frames(rows, VOICE if are_ticks else self.stream.papers.n_features)
        if are_ticks and (logits is None or logits.shape[0] != n or logits.shape[1] != n_logits):
            raise ValueError("these are not this encoder's outputs")
        if speech is not None and speech.shape[0] != n:
            raise ValueError(f"there are {n} frames, but {speech.shape[0]} speech flags")
        cdef const uint8_t* flags = NULL
        if speech is not None:
            flags = &speech[0]
        events = []
        self.start_push()
        try:
            while t < n:
                with nogil:
                    if are_ticks:
                        t += stream.take_ticks(self.stream, &rows[t, 0], &logits[t, 0], n - t)
                    else:
                        t += stream.take_frames(self.stream, &rows[t, 0], flags + t if flags else flags, n - t)
                self.drain(events)
            return events
        finally:
            self.busy = False

    def finish(self):
        events = []
        self.enter()
        try:
            stream.end(self.stream)
            with nogil:
                stream.work(self.stream)
            self.drain(events)
            return self.handed(events)
        finally:
            self.busy = False

    def save(self):
        cdef packs.Pack pack = packs.writer(NULL, 0)
        self.enter()
        try:
            self.follow_gallery()
            state.exchange(self.stream, &pack)
            saved = bytearray(pack.at)
            pack = packs.writer(<char*>saved, len(saved))
            state.exchange(self.stream, &pack)
            check(&pack)
            return saved
        finally:
            self.busy = False

    def restore(self, bytes saved):
        cdef packs.Pack pack = reader(saved)
        state.exchange(self.stream, &pack)
        check(&pack)

    def follow(self, gallery):
        self.enter()
        self.gallery, self.busy = gallery, False
        self.follow_gallery()

    def rename(self, int64_t old, int64_t name):
        self.enter()
        roster.rename(&self.stream.roster, old, name)
        self.busy = False
        self.follow_gallery()

    def skip_labels(self, int64_t n):
        stream.skip_labels(self.stream, min(n, FOREVER))

    def speaking(self):
        cdef float judged[VOICE]
        cdef tracker.Tracker* deciding = &self.stream.broadcast.tracker
        cdef Py_ssize_t width = self.stream.space.width
        cdef float* heard = <float*>self.stream.turns.attachment
        cdef const float* evidence = &judged[0] if self.host is None else heard + width
        if not self.stream.turns.speaking:
            return None
        if not self.model.model.is_encoder:
            return self.stream.turns.speaker, None, 0.0
        self.enter()
        try:
            self.follow_gallery()
            label = tracker.guess(deciding, judged)
            name = roster.name_of(&self.stream.roster, roster.run_speaker(&self.stream.roster, label, evidence))
            seconds = (self.stream.turns.turn_end - self.stream.turns.turn_start) * deciding.tick_seconds
            return name.decode() if name else label, np.array(<float[:width]>heard, np.float64), seconds
        finally:
            self.busy = False

    def voiceprints(self):
        cdef roster.Roster* heard = &self.stream.roster
        return [
            (
                heard.last_turns[i], heard.voices.keys[i], heard.seconds[i],
                np.array(<float[:heard.space.width]>roster.sum_at(heard, i), np.float64),
            )
            for i in range(heard.voices.n)
        ]

    @property
    def time(self):
        return stream.now(self.stream)

    @property
    def finished(self):
        return self.stream.phase != stream.OPEN

    @property
    def n_speakers(self):
        if self.host is not None:
            return self.stream.broadcast.referee.excerpts.speakers.n_groups
        return max(0, self.stream.broadcast.tracker.speakers.n_slots - 1)

    def start_taps(self, bint samples):
        self.stream.broadcast.tracker.tap = sinks.tap_into(&self.ticks)
        if samples:
            self.stream.tap = sinks.tap_into(&self.samples)

    def read_taps(self):
        self.enter()
        try:
            return sinks.take(&self.ticks), sinks.take(&self.samples)
        finally:
            self.busy = False

    def start_trace(self):
        if self.bins is None:
            self.bins = Owner()
            self.stream.trace.bins = <trace.Bin*>self.bins.floats(3 * trace.N_BINS)

    def read_trace(self):
        cdef trace.Trace* kept = &self.stream.trace
        rows = np.frombuffer((<char*>kept.bins)[:kept.n_bins * sizeof(trace.Bin)], np.float32).reshape(-1, 3)
        return (self.stream.hop << kept.shift) / self.stream.rate, rows

    def time_stages(self):
        self.stream.stopwatch.running = True
        return [self.stream.stopwatch.seconds[kind] for kind in range(stopwatch.CONVERTING, stopwatch.N_LAPS)]


# The functions that ubmfast/capi.pxd declares for other Cython modules. Their signatures must equal its own.

cdef api capi.Stream* open_stream(object segmenter) except NULL:
    opened = getattr(segmenter, "_stream", None)
    if not isinstance(opened, Stream) or not stream.takes_samples((<Stream>opened).stream):
        raise TypeError("open_stream needs a ubmfast.Segmenter that takes samples")
    if segmenter.speakers is not None:
        raise ValueError("events in C carry numbers and not names, so the segmenter must have no bank")
    (<Stream>opened).enter()
    Py_INCREF(opened)
    return <capi.Stream*><void*>opened


cdef api void close_stream(capi.Stream* opened) noexcept:
    if opened != NULL:
        (<Stream><void*>opened).busy = False
        Py_DECREF(<object><void*>opened)


cdef Py_ssize_t push_samples(capi.Stream* opened, const void* samples, Encoding encoding, Py_ssize_t n) noexcept nogil:
    cdef size_t taken
    cdef Status status = stream.push((<Stream><void*>opened).stream, samples, encoding, max(n, 0), &taken)
    if status == OK:
        return taken
    return capi.FINISHED if status == FINISHED else capi.NOT_FINITE


cdef api Py_ssize_t push_int16(capi.Stream* opened, const int16_t* samples, Py_ssize_t n) noexcept nogil:
    return push_samples(opened, samples, INT16, n)


cdef api Py_ssize_t push_float(capi.Stream* opened, const float* samples, Py_ssize_t n) noexcept nogil:
    return push_samples(opened, samples, FLOAT32, n)


cdef api void finish(capi.Stream* opened) noexcept nogil:
    stream.end((<Stream><void*>opened).stream)


cdef api bint next_event(capi.Stream* opened, capi.Event* event) noexcept nogil:
    cdef Event found
    if not stream.next_event((<Stream><void*>opened).stream, &found):
        return False
    event[0] = capi.Event(
        <capi.Kind>found.kind, found.start, found.end, found.decided_at, found.speaker, found.confidence,
        <capi.Content>found.content,
    )
    return True
