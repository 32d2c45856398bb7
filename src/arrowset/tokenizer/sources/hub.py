"""Finding the files of a tokenizer: in a folder, in the Hub's cache, or on the Hub."""

import os
from pathlib import Path
from typing import Any

from arrowset.errors import TokenizerError

_MAIN = ("tokenizer.json", "tokenizer_config.json", "config.json")
_OPTIONAL = ("special_tokens_map.json", "added_tokens.json", "chat_template.jinja")
_PLAIN_VOCABULARIES = ("vocab.txt", "vocab.json", "merges.txt")


def find_folder(name: str, subfolder: str, hub: dict[str, Any]) -> Path:
    """The folder that holds the files of `name`. `hub` has the arguments of `hf_hub_download`."""
    if os.path.isdir(name):
        return Path(name, subfolder)
    if name.startswith((".", "/", "~")) or name.endswith((".json", "/")) or name.count("/") > 1:
        raise TokenizerError(f"There is no tokenizer at {name}: give a folder, a tokenizer.json or a name on the Hub.")
    return _cached(name, subfolder, hub) or _download(name, subfolder, hub)


def _cached(name: str, subfolder: str, hub: dict[str, Any]) -> Path | None:
    """The cached folder, if it is complete. Read directly: the client takes longer to import than a job to run."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repo = Path(hub["cache_dir"] or HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    revision = hub["revision"] or "main"
    reference = repo / "refs" / revision
    commit = reference.read_text() if reference.is_file() else revision
    folder, absent = repo / "snapshots" / commit / subfolder, repo / ".no_exist" / commit / subfolder
    known = all((folder / file).is_file() or (absent / file).is_file() for file in _MAIN)
    return folder if known and (folder / _MAIN[0]).is_file() and not hub["force_download"] else None


def _download(name: str, subfolder: str, hub: dict[str, Any]) -> Path:
    from huggingface_hub import errors, hf_hub_download

    def fetch(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(name, file, subfolder=subfolder, **hub))
        except errors.EntryNotFoundError:
            return None
        except (errors.HfHubHTTPError, errors.HFValidationError) as error:
            raise TokenizerError(f"{_not_found(name)} ({type(error).__name__})") from error

    found = fetch(_MAIN[0]) or [*filter(None, map(fetch, _PLAIN_VOCABULARIES)), None][0]
    if found is None:
        raise TokenizerError(_not_found(name))
    # The last file completes the folder, so an interrupted download is taken up again.
    for file in (*_OPTIONAL, *_MAIN[1:]):
        fetch(file)
    return found.parent


def _not_found(name: str) -> str:
    return (
        f"Found no tokenizer called {name!r} on disk or on the Hub. Check the name and the network, and log in with "
        "`hf auth login` if the model is private or gated."
    )
