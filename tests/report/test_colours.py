from itertools import combinations

import numpy as np
from matplotlib.colors import to_rgb

from cfsa_seg import asprs
from cfsa_seg.report.colours import class_colours


def test_a_deliverys_codes_have_colours_of_their_own_whatever_else_is_there():
    names = {code: asprs.NAMES[code] for code in (1, 2, 3, 4, 5, 6, 7, 9, 13, 14, 15, 17, 18)}
    colours = class_colours(names)
    for code, name in names.items():
        assert class_colours({-2: 'one', -1: 'another', code: name})[code] == colours[code]
    for one, other in combinations(colours.values(), 2):
        assert np.linalg.norm(np.subtract(to_rgb(one), to_rgb(other))) > 0.2, (one, other)
