"""What a cloud's name alone says of the files that go with it."""

from ..urls import Location, Where

TEXT_SUFFIXES = ('.txt', '.csv', '.xyz', '.pts')
# Neither of these formats has room for a class.
_OUTPUT_SUFFIXES = {'.pts': '.txt', '.bin': '.label'}


def output_name(source: Location) -> str:
    """The default name of its labelled copy."""
    return source.stem + _OUTPUT_SUFFIXES.get(source.suffix.lower(), source.suffix)


def sidecar_places(source: Where) -> list[Where]:
    """Where its file of labels may be, the likeliest first."""
    if source.suffix.lower() in TEXT_SUFFIXES:
        return [source.with_suffix('.labels')]
    if source.suffix.lower() == '.bin':
        beside = source.with_suffix('.label')
        return [beside, source.absolute().parent / '..' / 'labels' / beside.name]
    return []
