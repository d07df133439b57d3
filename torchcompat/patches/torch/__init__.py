"""torch: a folder per subject, with the records in its `__init__.py` and their code beside them."""
