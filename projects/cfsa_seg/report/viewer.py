"""A 3D view of a cloud in a web page, drawn by plotly."""

import html
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
from matplotlib.colors import to_hex, to_rgb
from matplotlib.ticker import MaxNLocator

from ..io import CloudFile
from .pages import write_html
from .painting import Painting, Scale
from .regions import Z_AXIS, Axis, Region

# The page takes about 50 bytes a point, and 5 MB for plotly.
MAX_POINTS = 250_000
_FEW_POINTS = 30_000  # With no more than these, as in a section, the dots are larger.
_SMALL_DOT, _LARGE_DOT = 0.8, 1.5
# Only these buttons: plotly also has one that uploads the data to its own service.
_BUTTONS = ['toImage', 'pan3d', 'tableRotation', 'orbitRotation', 'resetCameraLastSave3d']
_CONFIG = {'displaylogo': False, 'modeBarButtons': [_BUTTONS]}


def write_view(path: Path, painting: Painting, region: Region, file: CloudFile) -> None:
    """Write the page. Pointing at a point shows its place in the coordinates of `file`."""
    frame = region.frame(painting.xyz)
    # WebGL has only float32, so it gets positions near 0, and the real ones are just for reading.
    placed = frame.xyz.astype(np.float32)
    own = file.to_file_coordinates(painting.xyz[frame.shown])
    layer_index = painting.layer_index[frame.shown]
    hover = '%{fullData.name}<br>' + _place_format(file, painting.xyz)
    if painting.scale:
        hover += f'<br>{painting.scale.name} %{{marker.color:.2f}}'

    dot = _SMALL_DOT if len(placed) > _FEW_POINTS else _LARGE_DOT
    figure = go.Figure(layout=_layout(region, frame.limits, painting.scale))
    for index, layer in enumerate(painting.layers):
        rows = np.flatnonzero(layer_index == index)
        x, y, z = placed[rows].T
        # Squares, because plotly makes each dot of triangles, and a circle takes many.
        marker = {'symbol': 'square', 'size': dot}
        if painting.scale:
            values = painting.scale.values[frame.shown][rows].astype(np.float32)
            marker |= {'color': values, 'coloraxis': 'coloraxis'}
        elif painting.shows_faults and painting.on_top[frame.shown][rows].all():
            marker |= {'color': layer.colour, 'size': _LARGE_DOT}
        else:
            marker |= _shaded(layer.colour, z)
        figure.add_scatter3d(
            x=x,
            y=y,
            z=z,
            customdata=own[rows],
            name=html.escape(layer.label, quote=False),  # plotly reads tags in names.
            mode='markers',
            marker=marker,
            hovertemplate=f'{hover}<extra></extra>',
        )

    total = sum(layer.points for layer in painting.layers)
    shown = f'{len(placed):,} of {total:,} points'
    captions = filter(None, [region.caption, painting.caption, f'showing {shown}', frame.caption])
    plot = figure.to_html(full_html=False, div_id='view', config=_CONFIG)
    write_html(path, 'view.html', title=file.path.name, captions=captions, plot=plot)


def _shaded(colour: str, heights: np.ndarray) -> dict:
    """Lighter towards the top, and grainy: in one flat colour, a cloud would show no shape."""
    rank = heights.argsort(kind='stable').argsort() / max(len(heights), 1)
    lightness = 0.6 * rank + 0.4 * np.random.default_rng(0).random(len(heights))
    lightness[:1] = 0.5  # The legend takes the first point's colour.
    middle = np.array(to_rgb(colour))
    return {
        'color': (255 * lightness).astype(np.uint8),
        'colorscale': [to_hex(0.6 * middle), colour, to_hex(0.6 * middle + 0.4)],
        'cmin': 0,
        'cmax': 255,
    }


def _place_format(file: CloudFile, xyz: np.ndarray) -> str:
    """Enough decimals to show a millimetre, be the file in metres or in degrees."""
    start = xyz[0] if len(xyz) else np.zeros(3)
    here, there = file.to_file_coordinates(np.array([start, start + 1]))
    units_in_a_metre = np.linalg.norm((there - here)[:2]) / np.sqrt(2)
    decimals = 8 if units_in_a_metre < 0.01 else 3
    x, y = (f'%{{customdata[{axis}]:.{decimals}f}}' for axis in (0, 1))
    return f'x {x}<br>y {y}<br>z %{{customdata[2]:.3f}}'


def _layout(region: Region, limits: np.ndarray, scale: Scale | None) -> go.Layout:
    extents = limits[1] - limits[0]
    axes = zip('xyz', (region.x_axis, region.y_axis, Z_AXIS), limits.T, extents / extents.max())
    # True to scale, and small enough for the camera to see whole. Screens are wider than high.
    box = 2.3 * extents / np.linalg.norm(extents * (1, 1.5, 2))
    layout = go.Layout(
        template='plotly_white',
        margin={'l': 0, 'r': 0, 't': 0, 'b': 0},
        showlegend=True,
        legend={'itemsizing': 'constant', 'x': 0, 'y': 1, 'bgcolor': 'rgba(255,255,255,0.8)'},
        scene={
            **{f'{name}axis': _axis(axis, ends, share) for name, axis, ends, share in axes},
            'aspectratio': dict(zip('xyz', box)),
            'camera': {'eye': {'x': 0.4, 'y': -1.6, 'z': 1.0}},
            'dragmode': 'turntable',
        },
    )
    if scale:
        low, high = scale.limits
        bar = {'title': scale.name, 'len': 0.6}
        layout.coloraxis = {
            'colorscale': scale.colours,
            'cmin': low,
            'cmax': high,
            'colorbar': bar,
        }
    return layout


def _axis(axis: Axis, ends: np.ndarray, share_of_longest: float) -> dict:
    """Round numbers of the axis's own, and fewer of them on a short axis."""
    locator = MaxNLocator(max(2, round(7 * share_of_longest)), steps=[1, 2, 5, 10])
    numbers = np.asarray(locator.tick_values(*axis.number_at(ends)))
    return {
        'title': axis.label,
        'range': ends.tolist(),
        'tickvals': axis.metres_at(numbers).tolist(),
        'ticktext': [f'{number:.10g}' for number in numbers],
        'showspikes': False,
    }
