import json
import sys
import traceback

import pytest
import torch

from . import load

outcomes = {}
for name, (function, arguments) in load().items():
    try:
        if arguments == ["cuda"] and not torch.cuda.is_available():
            pytest.skip("needs a GPU")
        torch.manual_seed(0)
        function(*arguments)
        outcomes[name] = "passed", ""
    except pytest.skip.Exception as reason:
        outcomes[name] = "skipped", str(reason)
    except (Exception, pytest.fail.Exception):
        outcomes[name] = "failed", traceback.format_exc()
with open(sys.argv[1], "w") as file:
    json.dump(outcomes, file)
