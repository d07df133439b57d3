"""What `huggingface_hub.utils._errors` held."""

from huggingface_hub.errors import *  # noqa: F403
from huggingface_hub.utils import hf_raise_for_status  # noqa: F401
