"""A folder for each library, named as it is imported, and loaded when it is. Its `LIBRARY` is its record."""
