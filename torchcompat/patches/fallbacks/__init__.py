"""The fixes themselves: plain functions, which work without patching anything."""
