"""The verdicts for the installed releases agree with what happens on them."""

import json
from collections import defaultdict

import pytest
import torch

import torchcompat
from tests.processes import python, write
from torchcompat.cli.check import check, target
from torchcompat.cli.check.rules import EDIT, NO_GPU, SILENT, every_rule, rules_for
from torchcompat.engine.api import CustomRule, Name
from torchcompat.source.custom_rules import CUSTOM_RULES
from torchcompat.source.paths import expand

from .examples import EXAMPLES, MEANINGS, PRELUDE

HERE = target.choose(None, gpu=torch.cuda.is_available())


def test_every_record_has_an_edit_of_one_line():
    assert [patch.name for patch in torchcompat.patches.registry.patches if not patch.edit or "\n" in patch.edit] == []


def test_every_shape_is_asked_for_and_exists():
    assert {rule.pattern.paths for rule in every_rule() if isinstance(rule.pattern, CustomRule)} == set(CUSTOM_RULES)


def test_every_library_of_a_sign_has_a_timeline():
    assert {rule.library.lower() for rule in every_rule()} <= set(HERE.versions)


def programs(folder, sources, *arguments):
    """The findings for each source, on the target that the arguments give."""
    paths = [str(write(folder / "example{}.py".format(number), source)) for number, source in enumerate(sources)]
    found = defaultdict(list)
    for finding in check(paths, *arguments, []).findings:
        found[finding.file].append(finding)
    return [found[path] for path in paths]


def test_each_example_shows_its_sign_on_some_release(tmp_path):
    cases = [(code, source) for code, sources in EXAMPLES.items() for source in sources]
    seen = set()
    for release in ("1.0", "1.2", "1.6", "2.1", "2.16"):
        results = programs(
            tmp_path, [PRELUDE + source for _, source in cases], target.of_its_time(release, gpu=False), "1.0"
        )
        seen.update(case for case, findings in zip(cases, results) if case[0] in [each.code for each in findings])
    assert [case for case in cases if case not in seen] == []


def names():
    """Each name of torch or Python that a pattern gives, and the rules that hold against it here."""
    current = [rule for rule in rules_for(HERE) if isinstance(rule.pattern, Name)]
    for rule in every_rule():
        if isinstance(rule.pattern, Name) and rule.library in ("torch", "python") and not rule.when:
            for path in expand(rule.pattern.paths) if rule.options != NO_GPU else ():
                # TensorBoard is a package of its own, and slow to import.
                if (
                    (path.startswith("torch.") or rule.library == "python")
                    and "tensorboard" not in path
                    and "Tensor.concat" not in path
                ):
                    yield path, rule, [each for each in current if _covers(each, path)]


def _covers(rule, path):
    return any((path + ".").startswith(each + ".") for each in expand(rule.pattern.paths))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Each job, with its findings and its outcomes, bare and as advised. One process runs them all."""
    folder, jobs = tmp_path_factory.mktemp("patterns"), []
    sources = [PRELUDE + source for sources in EXAMPLES.values() for source in sources]
    for source, findings in zip(sources, programs(folder, sources, HERE, None)):
        jobs.append({"kind": "example", "source": source, "findings": [f for f in findings if f.verdict != SILENT]})
    for code, cases in MEANINGS.items():
        for era, source in cases:
            findings = [each for each in programs(folder, [PRELUDE + source], HERE, era)[0] if each.code == code]
            jobs.append({"kind": "meaning", "source": PRELUDE + source, "findings": findings, "era": era})
    for path, rule, findings in names():
        source = "from tests.cli.check.real_runs import look_up\nlook_up({!r})".format(path)
        jobs.append({"kind": "name", "source": source, "findings": findings, "path": path, "rule": rule})
    for job in jobs:
        enabled = ",".join(each.options.split()[1] for each in job["findings"] if each.options.startswith("--enable"))
        job["options"] = ["--written-for", job["era"]] if "era" in job else ["--enable", enabled] if enabled else []
        job["options"] += NO_GPU.split() * any(each.options == NO_GPU for each in job["findings"])
        # Where the source does not show what to trust, the run names it.
        job["options"] += ["--trust", "torch"] * any(each.options == "--trust" for each in job["findings"])
        job["options"] += ["--enable", "stand-ins"] * ("apex" in job["source"])  # As `run` does.
    plain = [{"source": job["source"], "options": job["options"]} for job in jobs]
    done = python("-m", "tests.cli.check.real_runs", write(folder / "jobs.json", json.dumps(plain)))
    assert done.returncode == 0, done.stderr
    for job, (bare, advised) in zip(jobs, json.loads(done.stdout.splitlines()[-1])):
        job.update(bare=bare, advised=advised, source=job["source"].replace(PRELUDE, ""))
    return jobs


def fails(outcome):
    return outcome.startswith("error: ")


def test_an_example_that_fails_bare_has_a_finding_and_one_that_works_has_no_sure_one(runs):
    examples = [job for job in runs if job["kind"] == "example"]
    assert [(job["source"], job["bare"]) for job in examples if fails(job["bare"]) and not job["findings"]] == []
    sure = [job for job in examples if any(not each.when for each in job["findings"])]
    assert [job["source"] for job in sure if not fails(job["bare"])] == []


def test_a_rule_knows_the_class_of_its_error(runs):
    """A `try` for another class is no fallback."""
    wrong = []
    for job in runs:
        if job["kind"] == "example" and fails(job["bare"]) and len(job["findings"]) == 1:
            rules = [rule for rule in rules_for(HERE) if rule.code == job["findings"][0].code]
            known = {"ImportError", "ModuleNotFoundError", "SyntaxError"}.union(*(rule.errors for rule in rules))
            raised = job["bare"][len("error: ") :].partition("(")[0].replace("NotImplementedError", "RuntimeError")
            if rules and raised not in known:
                wrong.append((job["source"], job["bare"]))
    assert wrong == []


def test_an_example_fails_as_advised_if_and_only_if_it_needs_an_edit(runs):
    wrong = [
        (job["source"], job["advised"])
        for job in runs
        if job["kind"] == "example" and fails(job["advised"]) != any(each.verdict == EDIT for each in job["findings"])
    ]
    assert wrong == []


def test_a_declared_release_changes_the_result_if_and_only_if_there_is_a_finding(runs):
    meanings = [job for job in runs if job["kind"] == "meaning"]
    wrong = [job for job in meanings if (job["bare"] != job["advised"]) != bool(job["findings"])]
    assert [(job["era"], job["source"], job["bare"], job["advised"]) for job in wrong] == []


def test_a_name_with_a_finding_is_missing_and_comes_back_unless_it_needs_an_edit(runs):
    flagged = [job for job in runs if job["kind"] == "name" and job["findings"]]
    assert [job["path"] for job in flagged if not fails(job["bare"])] == []
    needs_edit = [any(each.verdict == EDIT for each in job["findings"]) for job in flagged]
    assert [job["path"] for job, edit in zip(flagged, needs_edit) if fails(job["advised"]) != edit] == []


def test_a_name_that_came_before_this_release_is_there(runs):
    came = [job for job in runs if job["kind"] == "name" and not job["findings"] and job["rule"].releases.before]
    assert [job["path"] for job in came if fails(job["bare"])] == []
