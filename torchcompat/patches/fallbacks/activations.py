from torchcompat.pickled import TanhGELU

__all__ = ["TanhGELU"]
