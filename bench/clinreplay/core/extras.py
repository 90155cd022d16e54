"""Telling the user which optional packages to install."""

from importlib.util import find_spec

from clinreplay.core.errors import InputError


def require(extra: str, *modules: str) -> None:
    """Raise, with the install command, unless all these modules of the extra can be imported."""
    for module in modules:
        try:
            found = find_spec(module) is not None
        except ModuleNotFoundError:
            found = False
        if not found:
            raise InputError(
                f'{module} is not installed; in the clinreplay checkout, run: pip install ".[{extra}]" '
                f"(or install your wheel or git URL again with [{extra}])"
            )
