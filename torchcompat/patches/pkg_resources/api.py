"""The names of pkg_resources: those about distributions from the file beside this one, and those about files here."""

# ruff: noqa: F401
import importlib
import os
import pkgutil
import re
import sys
from types import SimpleNamespace
from typing import IO, List

import packaging.markers
import packaging.requirements
import packaging.specifiers
import packaging.version
from packaging.version import Version as parse_version

from .distributions import (
    ContextualVersionConflict,
    Distribution,
    DistributionNotFound,
    EntryPoint,
    Requirement,
    RequirementParseError,
    ResolutionError,
    UnknownExtra,
    VersionConflict,
    WorkingSet,
    get_distribution,
    parse_requirements,
    safe_name,
    working_set,
    yield_lines,
)  # fmt: skip

extern = SimpleNamespace(packaging=packaging)
require, iter_entry_points = working_set.require, working_set.iter_entry_points


class ExtractionError(RuntimeError):
    """Never raised: no file is extracted."""


def load_entry_point(dist: object, group: str, name: str) -> object:
    return get_distribution(dist).load_entry_point(group, name)


def get_entry_map(dist: object, group: str = "") -> object:
    return get_distribution(dist).get_entry_map(group)


def get_entry_info(dist: object, group: str, name: str) -> object:
    return get_distribution(dist).get_entry_info(group, name)


def resource_filename(package_or_requirement: object, resource_name: str) -> str:
    """Beside a module's file, or under a distribution's root."""
    if isinstance(package_or_requirement, str):
        module = sys.modules.get(package_or_requirement) or importlib.import_module(package_or_requirement)
        file = getattr(module, "__file__", None)
        folder = os.path.dirname(file) if file else next(iter(getattr(module, "__path__", ())), "")
    else:
        folder = get_distribution(package_or_requirement).location
    return os.path.join(folder, *resource_name.split("/")) if resource_name else folder


def resource_stream(package_or_requirement: object, resource_name: str) -> IO[bytes]:
    return open(resource_filename(package_or_requirement, resource_name), "rb")


def resource_string(package_or_requirement: object, resource_name: str) -> bytes:
    with resource_stream(package_or_requirement, resource_name) as stream:
        return stream.read()


def resource_exists(package_or_requirement: object, resource_name: str) -> bool:
    return os.path.exists(resource_filename(package_or_requirement, resource_name))


def resource_isdir(package_or_requirement: object, resource_name: str) -> bool:
    return os.path.isdir(resource_filename(package_or_requirement, resource_name))


def resource_listdir(package_or_requirement: object, resource_name: str) -> List[str]:
    return os.listdir(resource_filename(package_or_requirement, resource_name))


def cleanup_resources(force: bool = False) -> List[str]:
    """The extracted files that could not be deleted, of which there are none."""
    return []


def declare_namespace(name: str) -> None:
    module = sys.modules[name]
    module.__path__ = pkgutil.extend_path(module.__path__, name)


def to_filename(name: str) -> str:
    return name.replace("-", "_")


def safe_version(version: str) -> str:
    try:
        return str(parse_version(version))
    except packaging.version.InvalidVersion:
        return re.sub(r"[^A-Za-z0-9.]+", "-", version.replace(" ", "."))
