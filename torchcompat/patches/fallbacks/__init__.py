"""No library's folder. Checkpoints that release 0.1.0 saved name a class in here."""
