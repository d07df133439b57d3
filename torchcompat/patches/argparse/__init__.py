"""The option by which torch's launcher tells a script its rank."""

import os
import sys
from typing import Any, Iterator

from torchcompat.engine.api import DECLINED, Args, Change, Function, Kwargs, Library, Wrap, argument, patch
from torchcompat.engine.calls import with_argument

LIBRARY = Library(group="gpu")
_OTHER = {"--local-rank": "--local_rank", "--local_rank": "--local-rank"}


def _respell(parse_args: Function, args: Args, kwargs: Kwargs) -> Any:
    """`parse_known_args` stays as it is: a script that uses it works without the option."""
    given, known = argument(args, kwargs, 1, "args"), args[0]._option_string_actions
    words = sys.argv[1:] if given is None else given
    option, _, rank = str(words[0]).partition("=") if isinstance(words, (list, tuple)) and words else ("", "", "")
    if not rank or option in known or _OTHER.get(option) not in known:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "args", ["{}={}".format(_OTHER[option], rank), *words[1:]])
    return parse_args(*args, **kwargs)


# https://github.com/pytorch/pytorch/pull/94505
@patch(
    "local-rank",
    errors=["unrecognized arguments: --local-rank", "unrecognized arguments: --local_rank"],
    fix="under torch.distributed.launch, a script may know either --local_rank or --local-rank, its spelling from 2.0",
    edit="give add_argument both spellings, or read the variable LOCAL_RANK",
    probed=True,
)
def local_rank() -> Iterator[Change]:
    if "RANK" in os.environ:  # A launcher has started this process.
        yield Wrap("argparse.ArgumentParser.parse_args", handler=_respell)
