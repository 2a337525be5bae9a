"""Finding a model's file: on disk, or on Hugging Face, from where it is downloaded once."""

import errno
import os
import re
from pathlib import Path

from ubmfast.storage.files import PathLike

HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)/(?P<file>[^@]+\.onnx)(@(?P<revision>[\w./-]+))?")


def locate(source: PathLike, option: str) -> Path:
    """`source` is a file, or OWNER/REPOSITORY/FILE.onnx[@REVISION]. `option` is how the user would give a file."""
    if os.path.isfile(source):
        return Path(source).absolute()
    name = HUB_NAME.fullmatch(source) if isinstance(source, str) else None
    # A mistyped path into a folder that is here must not be sent to the network.
    if name is None or os.path.isdir(name["repository"].partition("/")[0]):
        reason = "no such file; a name on Hugging Face is written OWNER/REPOSITORY/FILE.onnx"
        raise FileNotFoundError(errno.ENOENT, reason, os.fspath(source))
    return download(name["repository"], name["file"], name["revision"], option)


def download(repository: str, file: str, revision: str | None, option: str) -> Path:
    """The file in Hugging Face's cache. The network is used only if it is not there yet."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, file, revision=revision), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # which errors come depends on the HTTP library of each release
        raise OSError(
            f"could not download {file} from the Hugging Face repository {repository}: there is no connection, or no "
            f"such file. Fetch it on another machine, and give the file with {option}"
        ) from error
