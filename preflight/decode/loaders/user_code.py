"""Import the function or the dataset that the user names as module:name."""

import importlib
from functools import reduce

from preflight.errors import PreflightError, did_you_mean
from preflight.message import Option


def import_named(name: str, option: str) -> object:
    """The object that module:name refers to. `option` is the option in which it was given.

    Errors that the module raises while it is imported reach the caller unchanged.
    """
    module_name, _, attribute = name.rpartition(":")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        is_the_named_module = f"{module_name}.".startswith(f"{error.name}.")
        if not is_the_named_module:
            raise
        raise PreflightError(
            f"No module is named {module_name}.",
            remedy=[
                "Write ",
                Option(option, "module:name"),
                ", for a module in the current folder or an installed one, without '.py'.",
            ],
        ) from None
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        hint = did_you_mean(attribute, dir(module))
        raise PreflightError(f"The module {module_name} has no '{attribute}'.{hint}") from None
