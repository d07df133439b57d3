"""The fixes for the libraries around torch, as plain functions. They are imported only when needed."""
