"""The text of `run --report`."""

from typing import Dict

from torchcompat.patches import registry

from .firings import Site


def render(counts: Dict[Site, int]) -> str:
    if not counts:
        return "torchcompat report: no patch fired"
    fired = [patch for patch in registry.patches if any(site.patch == patch.name for site in counts)]
    lines = ["torchcompat report: {} {} fired".format(len(fired), "patch" if len(fired) == 1 else "patches")]
    for patch in fired:
        sites = sorted(site for site in counts if site.patch == patch.name)
        total = sum(counts[site] for site in sites)
        lines += ["", "{} fired {}: {}".format(patch.name, _times(total), patch.detail)]
        for site in sites:
            lines.append("  {}  {}{}".format(_place(site), _times(counts[site]), _details(site)))
        if patch.edit:
            lines.append("  edit: " + patch.edit)
    return "\n".join(lines)


def _times(count: int) -> str:
    return "1 time" if count == 1 else "{} times".format(count)


def _place(site: Site) -> str:
    return "{}:{}".format(site.file, site.line) if site.file else "(no line)"


def _details(site: Site) -> str:
    return (", through " + site.through if site.through else "") + (": " + site.note if site.note else "")
