"""The training loop, which checkpoints as it goes and resumes where it stopped."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ubmfast.parallel import map_ahead
from ubmfast.storage.files import replacing
from ubmfast.train.broadcast.batches import Batch, collate
from ubmfast.train.broadcast.conversations import Conversation, Simulator
from ubmfast.train.broadcast.layers import Gated, Layer
from ubmfast.train.broadcast.mixing import Mixer
from ubmfast.train.broadcast.network import Network
from ubmfast.train.broadcast.objective import FINISH, Objective

TALKS, INTERLUDES = 26, 6  # scenes in a batch
FRESH = 5  # conversations simulated for each step
POOL = 2000  # recent conversations, from which a batch's talks are mixed
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.12
PLAIN = 0.6  # the share of plain talks at the finish
CHECKPOINT_SECONDS = 60


def fastest_dtype() -> torch.dtype:
    """bfloat16 halves the time where the processor has it, and is far slower where it is emulated."""
    native = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()  # type: ignore[no-untyped-call]
    return torch.bfloat16 if native else torch.float32


def _optimisers(network: Network, objective: Objective) -> list[torch.optim.Optimizer]:
    hidden = [layer.linear.weight for layer in network.modules() if isinstance(layer, Layer | Gated)]
    others = [p for p in (*network.parameters(), *objective.parameters()) if not any(p is weight for weight in hidden)]
    return [
        torch.optim.Muon(hidden, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
    ]


def _batches(simulator: Simulator, mixer: Mixer, steps: range, seed: int) -> Iterator[Batch]:
    def fresh(step: int) -> list[Conversation]:
        rng = np.random.default_rng([seed, 1, step])
        return [simulator.draw(rng) for _ in range(FRESH)]

    refill = range(max(0, steps.start - POOL // FRESH), steps.start)
    pool = deque((conversation for step in refill for conversation in fresh(step)), POOL)
    for step in steps:
        pool.extend(fresh(step))
        rng = np.random.default_rng([seed, 2, step])
        # Harsh, short examples teach fastest. But a label rests on a whole turn, most often of decent sound.
        finishing, chosen = step / steps.stop >= FINISH, rng.integers(len(pool), size=TALKS)
        scenes = [mixer.talk(rng, pool[index], finishing and rng.random() < PLAIN) for index in chosen]
        scenes += [mixer.interlude(rng) for _ in range(INTERLUDES)]
        yield collate(rng, [scenes[index] for index in rng.permutation(len(scenes))], mixer.channels, finishing)


def fit(
    network: Network,
    objective: Objective,
    simulator: Simulator,
    mixer: Mixer,
    steps: int,
    seed: int,
    checkpoint: Path,
    progress: bool,
) -> None:
    """Train in place. Each step has its own random seed, so a resumed run equals an unbroken one."""
    optimisers = _optimisers(network, objective)
    parts: list[torch.nn.Module | torch.optim.Optimizer] = [network, objective, *optimisers]
    done, dtype = 0, fastest_dtype()
    if checkpoint.exists():
        done, states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    saved_at = time.monotonic()
    with (
        ThreadPoolExecutor(1) as maker,  # simulating takes a third of the time, and can have a core of its own
        tqdm(range(done, steps), "Training", steps, initial=done, mininterval=1, disable=not progress) as bar,
    ):
        coming = _batches(simulator, mixer, range(done, steps), seed)
        for step, batch in zip(bar, map_ahead(maker, lambda _: next(coming), range(done, steps), 3), strict=True):
            torch.manual_seed(int(np.random.default_rng([seed, 5, step]).integers(1 << 62)))
            with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
                voice, activity = network(batch.features.to(dtype))
            losses = objective(voice, activity, batch, step / steps)
            total = torch.stack(list(losses.values())).sum()
            if not total.isfinite():
                raise ValueError(f"training broke down at step {step + 1}: its loss is not finite")
            torch.autograd.backward(total)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 50, 1, (1 - step / steps) / 0.7)
                optimiser.step()
                optimiser.zero_grad()
            bar.set_postfix({name: f"{loss.item():.2f}" for name, loss in losses.items()}, refresh=False)
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS or step + 1 == steps:
                with replacing(checkpoint) as file:
                    torch.save((step + 1, [part.state_dict() for part in parts]), file)
                saved_at = time.monotonic()
