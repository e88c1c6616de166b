"""The network's parts by name, so that a config and a model file describe them alike."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

PartConfig = Mapping[str, Any]  # The part's name as `type`, and its arguments.
Part = TypeVar('Part', bound=type)

PARTS: dict[str, type] = {}
# The plugin joins mmdet3d's registry to ours with these, in both directions.
listeners: list[Callable[[type], None]] = []
other_registries: list[Callable[[str], type | None]] = []


class UnknownPart(LookupError):
    pass


def register(part: Part) -> Part:
    """A class decorator that lets configs and model files name a part."""
    PARTS[part.__name__] = part
    for listener in listeners:
        listener(part)
    return part


def find(name: str | type) -> type:
    if isinstance(name, type):
        return name
    if name in PARTS:
        return PARTS[name]
    for look_up in other_registries:
        if part := look_up(name):
            return part
    raise UnknownPart(f'no part is registered as {name!r}')


def build(config: PartConfig, **sizes: Any) -> Any:
    """Make the part, with the `sizes` that its place in the network decides."""
    arguments = {**config, **sizes}
    return find(arguments.pop('type'))(**arguments)
