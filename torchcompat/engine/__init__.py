"""Decides, applies and undoes patches. It knows no single patch, and `api` has what a patch needs of it.

A process without a library that we patch loads only `settings`, `settings_file`, `waiter`, `triggers`, `ledger` and
`registry`. Those have no time to import `typing`, and quote their annotations.
"""
