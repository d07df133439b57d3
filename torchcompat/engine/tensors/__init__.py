"""What the ops and the patches ask about tensors, answered alike on every release. These files import torch."""
