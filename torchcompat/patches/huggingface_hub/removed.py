"""What left the hub, on what took its place."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any, Optional
from urllib.parse import unquote

import huggingface_hub
from huggingface_hub import constants


class HfFolder:
    @staticmethod
    def get_token() -> Optional[str]:
        return huggingface_hub.get_token()

    @staticmethod
    def save_token(token: str) -> None:
        path = Path(constants.HF_TOKEN_PATH)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(token)

    @staticmethod
    def delete_token() -> None:
        Path(constants.HF_TOKEN_PATH).unlink(missing_ok=True)


def cached_download(url: str, *, force_filename: Optional[str] = None, **options: Any) -> str:
    """The file lands in today's cache, so its path is another, unless `force_filename` gives one in `cache_dir`."""
    match = re.fullmatch(re.escape(constants.ENDPOINT) + r"/(?:(dataset|space)s/)?(.+?)/resolve/([^/]+)/(.+)", url)
    if match is None:
        raise ValueError("cached_download now takes only a URL from hf_hub_url, and not {!r}".format(url))
    kind, repository, revision, name = match.groups()
    options.pop("legacy_cache_layout", None)
    target = force_filename and Path(options.get("cache_dir") or constants.HF_HUB_CACHE, force_filename)
    if target and target.is_file() and not options.get("force_download"):
        return str(target)
    cached: str = huggingface_hub.hf_hub_download(
        repository, unquote(name), repo_type=kind, revision=unquote(revision), **options
    )
    if not target:
        return cached
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=str(target.parent)) as folder:  # Half a file would pass for the whole one.
        os.replace(shutil.copy(cached, folder), str(target))
    return str(target)
