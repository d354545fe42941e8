"""Optional dependencies."""

from importlib.util import find_spec

EXTRA_OF = {
    "aalpy": "aalpy",
    "distributed": "dask",
    "fastexcel": "excel",
    "gymnasium": "gymnasium",
    "matplotlib": "plots",
    "minari": "minari",
    "torch": "torch",
}


def require_library(library: str) -> None:
    """Raise `ModuleNotFoundError` with the install command if `library` is not installed."""
    if find_spec(library) is None:
        package = f'"markovrep[{EXTRA_OF[library]}]"' if library in EXTRA_OF else library
        raise ModuleNotFoundError(f"this feature requires {library}: pip install {package}", name=library)
