"""What the ASPRS class codes mean to an inspection."""

from .. import asprs

SHIELD_WIRE = 13
WIRES = (SHIELD_WIRE, asprs.WIRE)
TOWERS = (asprs.TOWER, 16)  # With insulators.
LINE_PARTS = WIRES + TOWERS
GROUND = (asprs.GROUND, 8, 9, 10, 11)  # With key points, water, rail and road.
BUILT = (asprs.BUILDING, 17)  # With bridges.
NOISE = (asprs.NOISE, 18)
