"""The whole core as one module, built once for each instruction set. Its Python face is ubmfast/_builds/core.pyi."""

include "memory.pxi"
include "finite.pxi"

include "arrays/analyser.pxi"
include "arrays/scorer.pxi"
include "arrays/divergences.pxi"
include "arrays/peak.pxi"

include "stream/stage.pxi"
include "stream/downmix.pxi"
include "stream/resampler.pxi"
include "stream/converter.pxi"
include "stream/framer.pxi"
include "stream/turns.pxi"
include "stream/trace.pxi"
include "stream/detector.pxi"
include "stream/stream.pxi"
include "stream/samples.pxi"

include "papers/presegmentation.pxi"
include "papers/adaptation.pxi"
include "papers/detector.pxi"
include "papers/frames.pxi"

include "broadcast/voices.pxi"
include "broadcast/encoder.pxi"
include "broadcast/background.pxi"
include "broadcast/speakers.pxi"
include "broadcast/search.pxi"
include "broadcast/detector.pxi"

include "capi.pxi"
