"""Reading a program's source without running it. This package imports nothing else of ours.

Files become trees in `files`, `notebooks` and `parsing`. `binder` ties each name in a tree to what it was assigned,
and `inference` and `results` work out what an expression holds. `code` answers questions about a set of files, with
which `matching` and `custom_rules` find the `patterns` of the patch records.

`conditions`, `fallbacks` and `probes` tell whether a program already copes with the failure of a line. `layout`,
`lists`, `era` and `distributions` describe a repository: its folders, its requirements and the packages that it needs.
"""
