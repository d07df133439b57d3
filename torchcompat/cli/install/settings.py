"""The torchcompat.ini of a source: where it lies, and what an install adds to it."""

import os
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional

from torchcompat.cli import check, saving
from torchcompat.engine import settings_file

from .constraints import Priority, pinned_version
from .errors import InstallError
from .project import Project, code_folder, is_pins
from .record import Record


class Settings(NamedTuple):
    values: Dict[str, List[str]]
    #: Each of the author's releases, with what tells it.
    sources: Dict[str, str]
    #: The new text of each file that changes.
    files: Dict[Path, str]
    #: If not, the printed command has the values as flags.
    can_write: bool = True


#: A list without code gets no file, which would speak for all that lies below its folder.
NONE = Settings({}, {}, {})


def file_to_read(source: str, record: Record) -> Optional[Path]:
    if not os.path.exists(source):  # A published package, whose modules only an earlier install can tell.
        modules = record.get("modules", [])
        return Path(settings_file.of_package(modules[0])) if modules else None
    if is_pins(source):
        return None
    found = settings_file.nearest(code_folder(source) or Path(source).parent)
    return Path(found) if found else None


def for_project(project: Project, folder: Path) -> Settings:
    # The list that was read beats the repository's others.
    listed = [each for each in project.constraints if each.priority == Priority.REPOSITORY]
    pins = [str(each) for each in listed if pinned_version(each.specifier)]
    requirements = project.package.requirement_lines if project.package else pins
    releases = check.authors_releases(str(folder), project.day if project.is_dated else None, requirements)
    values = {
        "written-for": [each.value for each in releases],
        "own": project.own_modules,
        **project.user_options.to_remember,
    }
    values = {key: given for key, given in values.items() if given}
    if project.published:
        paths = [Path(settings_file.of_package(module)) for module in project.own_modules]
    else:
        paths = [_file_in(folder)]
    files = _changed_texts(paths, values) if values else {}
    can_write = bool(project.published) or all(map(_can_write, files))
    return Settings(values, {each.value: str(each.source) for each in releases}, files, can_write)


def texts_to_commit(planned: Settings) -> Dict[Path, str]:
    """Merged anew, since the user may have edited a file during the proof. A rename would replace a link."""
    return _changed_texts([path for path in planned.files if not path.is_symlink()], planned.values)


def _changed_texts(paths: List[Path], values: Dict[str, List[str]]) -> Dict[Path, str]:
    texts = {}
    try:
        for path in paths:
            text = saving.merged(path, values)
            if not path.is_file() or text != settings_file.text_of(path):
                texts[path] = text
    except ValueError as error:
        raise InstallError(str(error)) from None
    return texts


def _file_in(folder: Path) -> Path:
    """One higher up is added to if it belongs to the same repository."""
    found = settings_file.nearest(folder)
    in_repository = found and any((above / ".git").exists() for above in Path(found).parents)
    return Path(found) if found and in_repository else folder / settings_file.NAME


def _can_write(path: Path) -> bool:
    if not os.access(path.parent, os.W_OK):
        return False
    if not path.exists():
        return True
    # `nearest` passes over a file of another user's, which `run` would not read.
    return bool(settings_file.nearest(path.parent)) and os.access(path, os.W_OK)
