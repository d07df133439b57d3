"""What stands in for `apex.amp` and `apex.parallel`."""
