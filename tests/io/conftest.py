import struct

import laspy
import lzf
import numpy as np
import pytest


@pytest.fixture
def make_las(tmp_path):
    """Write a LAS whose every byte is random, or one with the given coordinates."""

    def make(name='in.las', version='1.4', point_format=6, count=100, xyz=None, scale=0.01, **more):
        header = laspy.LasHeader(version=max(version, '1.1'), point_format=point_format)
        header.scales = np.broadcast_to(scale, 3).astype(float)
        header.offsets = np.round(xyz[0]) if xyz is not None else np.array([6e5, 4e6, 0])
        header.vlrs.extend(more.get('vlrs', []))
        header.global_encoding.wkt = more.get('wkt_bit', False)
        header.add_extra_dims(more.get('extra', []))
        count = count if xyz is None else len(xyz)
        las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(count, header=header))
        if xyz is None:
            raw = las.points.array.view(np.uint8)
            raw[:] = np.random.default_rng(0).integers(0, 256, raw.shape)
            las.X, las.Y, las.Z = las.X >> 16, las.Y >> 16, las.Z >> 20
            if point_format >= 9:
                las.scanner_channel = np.arange(count) % more.get('channels', 1)
        else:
            las.x, las.y, las.z = xyz.T
        if 'evlrs' in more:
            las.evlrs = laspy.vlrs.vlrlist.VLRList(more['evlrs'])
        path = tmp_path / name
        las.write(path)
        if version == '1.0':
            data = bytearray(path.read_bytes())
            data[25] = 0
            path.write_bytes(data)
        return path

    return make


@pytest.fixture
def points():
    rng = np.random.default_rng(0)
    fields = [('x', '<f8'), ('y', '<f8'), ('z', '<f4'), ('intensity', '<u2'), ('time', '<i4')]
    table = np.zeros(50, [*fields, ('label', 'u1')])
    table['x'], table['y'] = rng.uniform(0, 50, (2, 50)) + np.array([[627285], [4841948]])
    table['z'] = rng.integers(0, 80, 50) / 4
    for name, most in (('intensity', 65535), ('time', 2**31), ('label', 66)):
        table[name] = rng.integers(0, most, 50)
    return table


def text_body(table):
    return ''.join(' '.join(map(repr, row)) + '\n' for row in table.tolist()).encode()


def ply_bytes(table, encoding):
    lines = ['ply', f'format {encoding} 1.0', 'comment kept', f'element vertex {len(table)}']
    lines += [f'property {table.dtype[name].name} {name}' for name in table.dtype.names]
    lines += ['element face 1', 'property list uchar uchar vertex_indices', 'end_header', '']
    if encoding == 'ascii':
        body = text_body(table) + b'3 0 1 2\n'
    else:
        order = '>' if 'big' in encoding else '<'
        body = table.astype(table.dtype.newbyteorder(order)).tobytes() + bytes([3, 0, 1, 2])
    return '\n'.join(lines).encode() + body


def pcd_bytes(table, encoding):
    names = table.dtype.names
    entries = {
        'FIELDS': names,
        'SIZE': [table.dtype[name].base.itemsize for name in names],
        'TYPE': [table.dtype[name].base.kind.upper() for name in names],
        'COUNT': [int(np.prod(table.dtype[name].shape)) for name in names],
        **{'WIDTH': [len(table)], 'HEIGHT': [1], 'POINTS': [len(table)], 'DATA': [encoding]},
    }
    header = ''.join(f'{key} {" ".join(map(str, words))}\n' for key, words in entries.items())
    body = text_body(table) if encoding == 'ascii' else table.tobytes()
    if encoding == 'binary_compressed':
        plain = b''.join(table[name].tobytes() for name in names)
        packed = lzf.compress(plain, 2 * len(plain) + 9) if plain else b''
        body = struct.pack('<II', len(packed), len(plain)) + packed
    return b'# .PCD v0.7\nVERSION 0.7\n' + header.encode() + body


@pytest.fixture
def save_table(tmp_path):
    """Write a structured array as a kind of file, such as 'ply:ascii'."""

    def save(table, kind, stem='in'):
        suffix, _, encoding = kind.partition(':')
        path = tmp_path / f'{stem}.{suffix}'
        table = np.array(table.tolist(), [(name, table.dtype[name]) for name in table.dtype.names])
        if suffix == 'npy':
            np.save(path, table)
        elif suffix == 'txt':
            path.write_bytes(' '.join(table.dtype.names).encode() + b'\n' + text_body(table))
        else:
            path.write_bytes({'ply': ply_bytes, 'pcd': pcd_bytes}[suffix](table, encoding))
        return path

    return save


@pytest.fixture(
    params=[
        *('ply:ascii', 'ply:binary_little_endian', 'ply:binary_big_endian'),
        *('pcd:ascii', 'pcd:binary', 'pcd:binary_compressed', 'npy', 'txt'),
    ]
)
def table_kind(request):
    return request.param
