"""Where the workflow and the presets are: inside the wheel, or at the top of a checkout."""

from pathlib import Path

from sirenmdc.errors import UserError

_PACKAGE = Path(__file__).parents[1]


def root() -> Path:
    return _PACKAGE / "_workflow" if (_PACKAGE / "_workflow").is_dir() else _PACKAGE.parents[1]


def preset(name: str) -> Path:
    presets = {path.stem: path for path in sorted((root() / "config").glob("*.yaml"))}
    if name.lower() not in presets:
        raise UserError(f"there is no preset {name!r}; choose from {', '.join(presets)}")
    return presets[name.lower()]


def profile(name: str) -> Path:
    """One of ours, or the folder of a user's own."""
    ours = root() / "workflow" / "profiles"
    for folder in [Path(name)] if "/" in name else [ours / name.lower(), Path(name)]:
        if (folder / "config.yaml").is_file():
            return folder.resolve()
    names = ", ".join(sorted(path.name for path in ours.iterdir()))
    raise UserError(
        f"there is no profile {name!r}; choose from {names}, or give a profile's folder"
    )
