"""The papers' modules and the networks made of parts, in PyTorch without OpenMMLab."""

from .attentive import SAFSP, AttentivePooling
from .cfsa import CFSA, CSA, DCSA, SSA
from .edge_max import EdgeMaxBlock
from .encoder import CFSABackbone
from .grid_sampling import GridSampling
from .heads import CFSAHead, Head, PointHead
from .hff import HFF
from .lce import LCE
from .levels import Levels
from .network import Network
from .pyramid import Neighbourhood
from .random_sampling import RandomSampling
from .registry import register
from .residual import ResidualBlock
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
    'CFSABackbone',
    'CFSAHead',
    'EdgeMaxBlock',
    'GridSampling',
    'Head',
    'Levels',
    'Neighbourhood',
    'Network',
    'PointHead',
    'RandomSampling',
    'ResidualBlock',
    'register',
]
