"""The papers' modules and the one network made of them, in PyTorch without OpenMMLab."""

from .attentive import SAFSP, AttentivePooling
from .cfsa import CFSA, CSA, DCSA, SSA
from .decoder import Decoder
from .encoder import Encoder, ResidualBlock
from .hff import HFF
from .lce import LCE
from .levels import Levels
from .network import Network
from .pyramid import Neighbourhood
from .safee import SAFEE

__all__ = [
    'CFSA',
    'CSA',
    'DCSA',
    'HFF',
    'LCE',
    'SAFEE',
    'SAFSP',
    'SSA',
    'AttentivePooling',
    'Decoder',
    'Encoder',
    'Levels',
    'Neighbourhood',
    'Network',
    'ResidualBlock',
]
