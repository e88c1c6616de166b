"""The papers' networks at their published sizes."""

from cfsa_seg.nn import Network


def papers_network(
    num_classes: int,
    num_fields: int,
    encoding: str = 'LCE',
    pooling: str = 'CFSA',
    hff: bool = False,
) -> Network:
    backbone = {
        'type': 'CFSABackbone',
        'encoding': {'type': encoding},
        'pooling': {'type': pooling},
    }
    neck, head = {'type': 'HFF'} if hff else None, {'type': 'CFSAHead'}
    return Network(backbone, neck, head, num_fields=num_fields, num_classes=num_classes)
