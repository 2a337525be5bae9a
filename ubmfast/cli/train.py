"""`ubmfast train`"""

import argparse
import os
import shutil
from contextlib import nullcontext
from pathlib import Path

from ubmfast.audio.folders import find_audio
from ubmfast.cli.messages import complain
from ubmfast.cli.options import Commands
from ubmfast.features.frontend import PAPER_FRONT_END
from ubmfast.models.files import save_model
from ubmfast.storage.files import check_outputs


def register(commands: Commands) -> None:
    kinds = commands.add_parser("train", help="train a model").add_subparsers(metavar="MODEL", required=True)
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the model file to write")
    shared.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    shared.add_argument("--jobs", type=int, metavar="N", help="workers (default: one a core)")
    shared.add_argument("-q", "--quiet", action="store_true", help="show no progress")

    ubm = kinds.add_parser("ubm", parents=[shared], help="a universal background model, for `paper` and `lite`")
    ubm.add_argument("folder", type=Path, metavar="DIR", help="speech, in any formats and subfolders")
    ubm.add_argument("--components", type=int, default=64, metavar="N", help="default: 64")
    ubm.add_argument("--iterations", type=int, default=30, metavar="N", help="of EM at full size (default: 30)")
    ubm.set_defaults(run=_train_ubm)

    broadcast = kinds.add_parser("broadcast", parents=[shared], help="the encoder of the `broadcast` preset")
    broadcast.add_argument("folder", type=Path, metavar="DIR", help="holds speech/<speaker>/, music/, noise/ and rir/")
    broadcast.add_argument("--steps", type=int, default=28000, metavar="N", help="default: %(default)s")
    broadcast.add_argument("--teacher", type=Path, metavar="FILE", help="Resemblyzer's pretrained.pt")
    broadcast.set_defaults(run=_train_broadcast)


def _train_ubm(args: argparse.Namespace) -> int:
    from ubmfast.cli.workers import workers
    from ubmfast.train.reading import read_speech
    from ubmfast.train.ubm import train_ubm

    check_outputs([args.output], find_audio(args.folder))
    jobs, errors = (os.cpu_count() or 1) if args.jobs is None else args.jobs, list[Exception]()
    options = {"iterations": args.iterations, "seed": args.seed, "jobs": jobs, "progress": not args.quiet}
    try:
        with workers(jobs) if jobs > 1 else nullcontext() as decoders:  # EM itself runs on threads
            frames = read_speech(args.folder, PAPER_FRONT_END, decoders, jobs, not args.quiet, errors.append)
            save_model(train_ubm(frames, args.components, front_end=PAPER_FRONT_END, **options), args.output)
    finally:
        for error in errors:
            complain(error)
    if errors:
        complain(f"{args.output} was trained without those files")
    return int(bool(errors))


def _train_broadcast(args: argparse.Namespace) -> int:
    from ubmfast.train.broadcast.recipe import train_broadcast

    check_outputs([args.output], [*find_audio(args.folder), *filter(None, [args.teacher])])
    work = args.output.with_name(f"{args.output.name}.work")
    options = {"steps": args.steps, "teacher": args.teacher, "seed": args.seed, "jobs": args.jobs}
    save_model(train_broadcast(args.folder, work, progress=not args.quiet, **options), args.output)
    shutil.rmtree(work)
    return 0
