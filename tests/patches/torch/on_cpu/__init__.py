"""Programs that hard-code CUDA. `test_device.py` runs them in other processes."""
