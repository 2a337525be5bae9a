"""Set an encoder's thresholds again, as the end of its training does, and check them on the dev sets.

    python benchmarks/calibrate.py [MODEL [OUTPUT]]

The search is seeded, and hears only the speakers that training holds out of train/. It starts from the model's own
calibration. With no MODEL, it is the default one.
"""

import numpy as np
from dataset import CACHE, DEV_SETS, dev_set, folder
from report import ARGUMENTS, table

import ubmfast
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import shipped_model
from ubmfast.train.broadcast.material import fingerprint, load_material
from ubmfast.train.broadcast.recipe import ROUNDS, calibrate
from ubmfast.train.broadcast.thresholds import Heard, evaluate


def main() -> None:
    model = ubmfast.load_model(ARGUMENTS[0]) if ARGUMENTS else shipped_model("encoder")
    if not isinstance(model, Encoder):
        raise SystemExit(f"{ARGUMENTS[0]}: not an encoder")
    decoded = CACHE / fingerprint(folder("train"))
    decoded.mkdir(parents=True, exist_ok=True)
    material = load_material(folder("train"), decoded, jobs=1, progress=True)
    found = calibrate(np.random.default_rng([0, 4]), model, material, ROUNDS, progress=True)
    rows = [[name, model.calibration[name], value] for name, value in found.calibration.items()]
    for name in DEV_SETS:
        heard = [Heard(*model.encode(programme.samples), programme.turns) for programme in dev_set(name)]
        scores = (sum(evaluate(model, each.calibration, heard), ubmfast.Score()) for each in (model, found))
        rows.append([f"F1 / DER on {name}", *(f"{score.f1:.3f} / {score.der:.1f}%" for score in scores)])
    print(table(["", "Before", "After"], rows), found.naming, sep="\n")
    if len(ARGUMENTS) > 1:
        ubmfast.save_model(found, ARGUMENTS[1])


if __name__ == "__main__":
    main()
