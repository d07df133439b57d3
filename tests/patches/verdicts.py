"""What a survey must show, for torch's patches and for those of its neighbours."""

from .torch.oracle import differences


def faults(outcome, expected):
    return [outcome["error"]] if "error" in outcome else differences(outcome["value"], expected)


def check_case(case, survey, values):
    assert faults(survey["patched"][case.name], values[case.name]) == []
    if case.name in survey["native"]:
        assert faults(survey["native"][case.name], values[case.name]) == [], "the stored value is not this release's"
    if "value" in survey["bare"][case.name] and not case.written_for:
        assert survey["patched"][case.name] == survey["bare"][case.name], "a working call changed"


def check_need(patch, cases, survey, values):
    """The patch is active, and fires, if and only if one of its cases fails without it. Returns whether one does."""
    own = [case for case in cases if case.patch == patch.name]
    errors = [fault for case in own for fault in faults(survey["without"][case.name], values[case.name])]
    assert (patch.name in survey["active"]) == bool(errors)
    is_seen = patch.name not in ("scheduler-isinstance", "star-imports")  # These run no code of ours.
    assert (survey["fired"][patch.name] > 0) == (bool(errors) and is_seen)
    if errors and patch.errors:
        assert any(text in error for text in patch.errors for error in errors), "the record lacks this error"
    return bool(errors)
