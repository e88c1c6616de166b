"""predict and lines on a real Dask cluster and a real S3 server, both on loopback."""

import logging
import os
import shutil
import signal
import sys
import tempfile
import threading
from pathlib import Path

import dask
import fsspec
import numpy as np
import pyogrio.raw
import pytest
from distributed import Client, LocalCluster
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

import cfsa_seg
from cfsa_seg import cluster
from cfsa_seg.cli import main
from cfsa_seg.io import write_las
from cfsa_seg.listing import list_clouds
from cfsa_seg.outputs import Guard
from cfsa_seg.synthetic import corridor
from cfsa_seg.urls import locate

OPTIONS = ['--confidence', '--report', '--height-above-ground']
TILES = ['0.laz', '1.laz', 'east/2 é[1].las']
SECRET = 'hunter2'

# A worker dies as it is about to put an output in place, if a file beside that asks it to.
MORTAL = """
import os, signal, sys
def die(event, arguments):
    if event == 'os.rename' and os.path.exists(order := f'{arguments[1]}.kill'):
        os.remove(order)
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die)
"""


class Server:
    """moto's S3. It notes each request, and refuses those for the paths in `forbidden`."""

    def __init__(self):
        self.app = DomainDispatcherApplication(create_backend_app)
        self.requests, self.signers, self.forbidden = [], set(), set()

    def __call__(self, request, respond):
        self.requests.append((request['REQUEST_METHOD'], request['PATH_INFO']))
        self.signers.add(request.get('HTTP_AUTHORIZATION', '').partition('/')[0].split('=')[-1])
        if request['PATH_INFO'] in self.forbidden:
            respond('403 Forbidden', [('Content-Length', '0')])
            return []
        return self.app(request, respond)

    def moved(self, method):
        """The clouds that were fetched or sent since it was last cleared."""
        paths = (path for verb, path in self.requests if verb == method)
        return sorted(path for path in paths if path.endswith(('.laz', '.las')))


@pytest.fixture(scope='module')
def server(tmp_path_factory):
    served = Server()
    http = make_server('127.0.0.1', 0, served, threaded=True)
    threading.Thread(target=http.serve_forever, daemon=True).start()
    served.address = f'127.0.0.1:{http.port}'
    logging.getLogger('werkzeug').setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith(('AWS_', 'FSSPEC_')) or name.upper().endswith('_PROXY'):
                patch.delenv(name)
        patch.setattr(fsspec.config, 'conf', {})
        for name, value in {
            'AWS_ENDPOINT_URL': f'http://{served.address}',
            'FSSPEC_S3_ENDPOINT_URL': f'http://{served.address}',
            'AWS_ACCESS_KEY_ID': 'dummy',
            'AWS_SECRET_ACCESS_KEY': 'dummy',
            'AWS_DEFAULT_REGION': 'us-east-1',
            'AWS_EC2_METADATA_DISABLED': 'true',
            'AWS_CONFIG_FILE': os.devnull,
            'AWS_SHARED_CREDENTIALS_FILE': os.devnull,
            'FSSPEC_CONFIG_DIR': str(tmp_path_factory.mktemp('no_configuration')),
        }.items():
            patch.setenv(name, value)
        fsspec.config.set_conf_env(fsspec.config.conf)
        yield served
    http.shutdown()


@pytest.fixture(scope='module')
def client(server, tmp_path_factory):
    """Its workers get the server's address from the environment."""
    with (
        dask.config.set({'distributed.scheduler.allowed-failures': 1}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host='127.0.0.1',
            dashboard_address=None,
            scheduler_kwargs={'dashboard_address': '127.0.0.1:0'},  # Its health checks alone.
            local_directory=tmp_path_factory.mktemp('workers'),
            memory_limit=None,
            preload=[MORTAL],
        ) as local,
        Client(local, set_as_default=False) as made,
    ):
        yield made


@pytest.fixture(scope='module')
def survey(tmp_path_factory):
    """Three adjacent tiles under a power line, and what one process makes of them."""
    root = tmp_path_factory.mktemp('survey')
    cloud = corridor(3, (120, 40), 2, 1, 'village')
    x = cloud.xyz[:, 0]
    column = np.digitize(x, np.quantile(x, [1 / 3, 2 / 3]))
    for index, name in enumerate(TILES):
        write_las(root / 'in' / name, cloud.rows(column == index))
    assert run('predict', root / 'in', '-o', root / 'predict', *OPTIONS) == 0
    assert run('lines', root / 'in', '-o', root / 'lines', '--mend') == 0
    return root


@pytest.fixture(autouse=True)
def _in_tmp_path(survey, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(survey / 'in', 'in')
    os.mkdir('staged')
    monkeypatch.setattr(tempfile, 'tempdir', str(tmp_path / 'staged'))
    yield
    assert not os.listdir('staged')


@pytest.fixture
def s3(server):
    """The bucket `lidar`, with the tiles under in/."""
    store = fsspec.filesystem('s3', skip_instance_cache=True, use_listings_cache=False)
    store.mkdir('lidar')
    for name in TILES:
        store.put_file(f'in/{name}', f'lidar/in/{name}')
    server.requests.clear()
    yield store
    server.forbidden.clear()
    for path in store.find('lidar'):
        store.rm_file(path)
    store.rmdir('lidar')


def run(*arguments):
    return main(list(map(str, arguments)))


def contents(folder, store=None):
    """Every file's bytes, less our hidden ones."""
    store, folder = store or fsspec.filesystem('file'), str(folder)
    paths = [path for path in store.find(folder) if '/.cfsa-seg' not in path]
    return {path.split(f'{folder}/', 1)[1]: store.cat_file(path) for path in paths}


def last_line(capsys):
    return capsys.readouterr().out.splitlines()[-1]


def test_a_cluster_writes_what_one_process_does(client, survey, capsys):
    whole = Path('in/0.laz').read_bytes()
    Path('in/cut.laz').write_bytes(whole[:-900] + bytes(900))
    Path('in/no.xyz').write_text('0 0 0\n' * 5000 + 'to be continued\n')
    command = ['predict', 'in', '-o', 'out', '--scheduler', client.scheduler.address, *OPTIONS]
    assert run(*command) == 1
    said = capsys.readouterr()
    assert said.out.splitlines()[-1] == 'Files: 3 done, 0 skipped as up to date, 2 failed'
    assert 'cut.laz: ' in said.err and 'no.xyz: ' in said.err
    assert contents('out') == contents(survey / 'predict') and len(contents('out')) == 6

    stamps = [path.stat().st_mtime_ns for path in Path('out').rglob('*.la[sz]')]
    assert run(*command) == 1
    assert last_line(capsys) == 'Files: 0 done, 3 skipped as up to date, 2 failed'
    assert run('predict', 'in', '-o', 'out', *OPTIONS) == 1  # Nor does one process redo any.
    assert stamps == [path.stat().st_mtime_ns for path in Path('out').rglob('*.la[sz]')]
    with pytest.raises(cfsa_seg.InputError, match=r'2 of 5 files failed; .*cut\.laz'):
        cfsa_seg.predict('in', 'out', scheduler=client)


@pytest.mark.parametrize('on_cluster', [False, True])
def test_a_bucket_gets_the_same_files_and_a_rerun_moves_none(
    client, server, s3, survey, on_cluster, capsys
):
    command = ['predict', 's3://lidar/in/', '-o', 'S3://lidar/in/out', *OPTIONS]
    command += ['--scheduler', client.scheduler.address] * on_cluster
    s3.pipe_file('lidar/in/bad.laz', b'damaged')
    assert run(*command) == 1
    assert capsys.readouterr().err.startswith('cfsa-seg: error: s3://lidar/in/bad.laz: ')
    assert server.moved('GET').count('/lidar/in/1.laz') == 2  # To measure it, and to label it.
    assert contents('lidar/in/out', s3) == contents(survey / 'predict')
    assert not [path for path in s3.find('lidar') if path.endswith(('.rim', '.joined'))]

    s3.rm_file('lidar/in/bad.laz')
    server.requests.clear()
    assert run(*command) == 0
    assert last_line(capsys) == 'Files: 0 done, 3 skipped as up to date, 0 failed'
    assert server.moved('GET') == server.moved('PUT') == []

    s3.rm_file('lidar/in/out/1.laz')  # Its neighbours' rims are gone too, and must be cut again.
    assert run(*command) == 0 and server.moved('PUT') == ['/lidar/in/out/1.laz']
    assert contents('lidar/in/out', s3) == contents(survey / 'predict')


def test_a_bucket_has_the_same_guard(s3, server, capsys):
    def refusal(*arguments):
        before = contents('lidar', s3)
        assert run('predict', *arguments) == 1 and contents('lidar', s3) == before
        return capsys.readouterr().err

    command = ['in/0.laz', '-o', 's3://lidar/out/0.laz']
    s3.pipe_file('lidar/out/0.laz', b'theirs')
    assert 's3://lidar/out/0.laz: exists, and cfsa-seg has no record' in refusal(*command)
    for number in range(10):  # So many are looked for in a listing.
        shutil.copy('in/0.laz', f'in/{number + 10}.laz')
    assert 's3://lidar/out/0.laz: exists' in refusal('in', '-o', 's3://lidar/out')
    server.forbidden.add('/lidar/out/0.laz')  # A refusal is not taken for a missing file.
    assert run('predict', *command) == 1 and 'Forbidden' in capsys.readouterr().err
    server.forbidden.clear()
    assert s3.cat_file('lidar/out/0.laz') == b'theirs'

    assert run('predict', *command, '--overwrite') == run('predict', *command) == 0
    s3.pipe_file('lidar/out/0.laz', s3.cat_file('lidar/out/0.laz')[::-1])
    assert 'was changed after cfsa-seg wrote it' in refusal(*command)
    for same in ('s3://lidar/in/0.laz', 's3a://other:login@lidar/x/../in//0.laz'):
        assert 'would overwrite the input' in refusal(
            's3://lidar/in/0.laz', '-o', same, '--overwrite'
        )
    assert 's3://absent/out: no such file or bucket' in refusal('in', '-o', 's3://absent/out')
    assert not s3.exists('absent')
    s3.pipe_file('lidar/in//hidden.laz', b'')
    assert 'has files with // in their names' in refusal('s3://lidar/in', '-o', 'out')


def test_an_output_that_is_changed_during_the_work_is_left(s3):
    output = locate('s3://lidar/out/0.laz')
    with Guard().writing(output) as draft:
        draft.write_bytes(b'first')
    with pytest.raises(cfsa_seg.InputError, match='was changed'), Guard().writing(output) as draft:
        draft.write_bytes(b'again')
        s3.pipe_file('lidar/out/0.laz', b'fixed')
    assert s3.cat_file('lidar/out/0.laz') == b'fixed'


@pytest.mark.parametrize('start', ['file://', 'file://localhost', 'local://'])
def test_a_local_input_is_known_by_its_url(start, capsys):
    output = start + Path('in/0.laz').absolute().as_uri().removeprefix('file://')
    assert run('predict', 'in/0.laz', '-o', output, '--overwrite') == 1
    assert 'would overwrite the input' in capsys.readouterr().err


def test_a_missing_url_fails_alone(s3, capsys):
    assert run('predict', 's3://lidar/in/none.laz', 's3://lidar/in/0.laz', '-o', 'out') == 1
    said = capsys.readouterr()
    assert said.err == 'cfsa-seg: error: s3://lidar/in/none.laz: no such file or bucket\n'
    assert said.out.endswith('Files: 1 done, 0 skipped as up to date, 1 failed\n')


def test_a_remote_file_that_changes_is_redone_with_its_labels_beside_it(s3):
    def kept():
        outcomes = cfsa_seg.predict('s3://lidar/text', 'out', keep=[64, 65])
        return outcomes[0].was_skipped, np.loadtxt('out/a.txt')[:, -1].tolist()

    s3.pipe_file('lidar/text/a.txt', b'0 0 0\n1 0 0\n')
    s3.pipe_file('lidar/text/a.labels', b'64\n64\n')
    assert [kept(), kept()] == [(False, [64, 64]), (True, [64, 64])]
    s3.pipe_file('lidar/text/a.labels', b'64\n65\n')
    assert kept() == (False, [64, 65])
    assert cfsa_seg.load().predict('s3://lidar/text/a.txt', keep=[64, 65]).tolist() == [64, 65]


def test_a_store_without_tags_is_read_to_see_a_change():
    store, command = fsspec.filesystem('memory'), ['in/0.laz', '-o', 'memory://disk/0.laz']
    assert run('predict', *command) == run('predict', *command) == 0
    store.pipe_file('/disk/0.laz', store.cat_file('/disk/0.laz')[::-1])
    assert run('predict', *command) == 1
    store.rm('/disk', recursive=True)


@pytest.mark.parametrize(('root', 'on_cluster'), [('', 1), ('s3://lidar/', 0), ('s3://lidar/', 1)])
def test_lines_finds_the_same(client, s3, survey, root, on_cluster):
    scheduler = client if on_cluster else None
    findings = cfsa_seg.lines(f'{root}in', f'{root}out', mend=True, scheduler=scheduler)
    found = contents('lidar/out', s3) if root else contents('out')
    expected = contents(survey / 'lines')
    # A GeoPackage holds the time of its writing.
    Path('found.gpkg').write_bytes(found.pop('lines.gpkg'))
    del expected['lines.gpkg']
    assert findings.wires and found == expected and len(found) == 8
    shapes = [
        pyogrio.raw.read(path, layer='wires')[2].tolist()
        for path in ('found.gpkg', survey / 'lines' / 'lines.gpkg')
    ]
    assert shapes[0] == shapes[1]

    s3.pipe_file('lidar/in/bad.laz', b'damaged')
    Path('in/bad.laz').write_text('damaged')
    with pytest.raises(cfsa_seg.InputError, match=f'{root}in/bad.laz: '):
        cfsa_seg.lines(f'{root}in', f'{root}out', scheduler=scheduler)


def test_secrets_reach_the_store_and_nothing_else(client, server, s3, capfd, caplog):
    caplog.set_level(logging.INFO)
    bucket, on_cluster = f's3://me:{SECRET}%2F@lidar', ['--scheduler', client.scheduler.address]
    signed = f'http://{server.address}/lidar/in/%s?Signature={SECRET}'
    s3.chmod('lidar/in/0.laz', 'public-read')
    server.signers.clear()
    assert run('lines', f'{bucket}/in', '-o', f'{bucket}/lines', '--mend', *on_cluster) == 0
    assert run('predict', f'{bucket}/in/0.laz', '-o', f'{bucket}/out', '--report', *on_cluster) == 0
    assert server.signers == {'me'}
    assert run('predict', signed % '0.laz', '-o', 'out', '--report') == 0
    assert contents('out') == contents('lidar/out', s3)

    server.forbidden.add('/lidar/in/1.laz')
    for arguments, cause in [
        (['predict', f'{bucket}/in', '-o', 'out2', *on_cluster], 's3://lidar/in/1.laz: Forbidden'),
        (['predict', f'{bucket}/none.laz', '-o', 'x.laz'], 's3://lidar/none.laz: no such file'),
        (['predict', signed % '1.laz', '-o', 'x.laz'], '/lidar/in/1.laz: 403'),
        (
            ['predict', f'http://me:{SECRET}@{server.address}/lidar/in/1.laz', '-o', 'x'],
            '1.laz: 403',
        ),
        (['predict', 'in', '-o', signed % 'out'], 'can only be read from'),
        (['predict', f's3://me:{SECRET}/more@lidar/in', '-o', 'x'], 'write / as %2F'),
        (['predict', f's3://lidar/in?token={SECRET}', '-o', 'x'], 'only http and https'),
        (['predict', f'zip://a.laz::{bucket}/a.zip', '-o', 'x'], 'chained'),
        (['predict', f's4://me:{SECRET}@lidar/in', '-o', 'x'], 'knows no s4://'),
        (['predict', 'in', '-o', 'x', '--model', f'{bucket}/model'], 'may be URLs'),
        (['predict', 'in', '-o', 'x', f'--scheduler=me:{SECRET}@127.0.0.1'], 'takes no login'),
        (['predict', 'in', '-o', 'x', f'{bucket}/in', signed % '0.laz'], 'unrecognized'),
        (['info', f'{bucket}/in/0.laz'], 'may be URLs'),
    ]:
        assert run(*arguments)
        said = capfd.readouterr()
        assert cause in said.err and SECRET not in said.out + said.err
    for function in (cfsa_seg.load, lambda url: list_clouds([Path(url)])):  # As `train` does.
        with pytest.raises(cfsa_seg.InputError, match=r'^s3://\.\.\.: only'):
            function(f'{bucket}/in')
    server.forbidden.clear()
    written = [s3.cat_file(path) for path in s3.find('lidar')]
    written += [path.read_bytes() for path in Path().rglob('*') if path.is_file()]
    logs = [caplog.text, client.get_scheduler_logs(), client.get_worker_logs(), s3.find('lidar')]
    assert SECRET not in str([*logs, *written, *Path().rglob('*')])


def test_a_killed_workers_tile_is_redone(client, survey):
    os.mkdir('out')
    Path('out/1.laz.kill').touch()
    before = set(client.run(os.getpid).values())
    options = {option[2:].replace('-', '_'): True for option in OPTIONS}
    outcomes = cfsa_seg.predict('in', 'out', scheduler=client, **options)
    assert [outcome.tile.source.name for outcome in outcomes] == [Path(t).name for t in TILES]
    assert contents('out') == contents(survey / 'predict')
    assert before - set(client.run(os.getpid).values())


def test_a_task_that_kills_every_worker_or_has_a_bug_fails_alone(client):
    workers = cluster.Cluster(client, badge=Path.cwd())
    harmless, deadly, invalid = int(signal.SIGURG), int(signal.SIGKILL), -1
    results = list(workers.map(signal.raise_signal, [deadly, invalid, *[harmless] * 6]))
    assert [result for item, result in results if item == harmless] == [None] * 6
    assert 'every worker died' in str(dict(results)[deadly])
    assert 'failed on a worker' in str(dict(results)[invalid])


def test_the_scheduler_holds_only_some_tasks_at_once(client, monkeypatch):
    monkeypatch.setattr(cluster, '_BATCH', 5)
    monkeypatch.setattr(cluster, '_BACKLOG', 10)
    drawn, results = [], {}
    items = (drawn.append(number) or number for number in range(60))
    for item, result in cluster.Cluster(client, badge=Path.cwd()).map(str, items):
        assert len(drawn) - len(results) <= 10 + 4
        results[item] = result
    assert results == {number: str(number) for number in range(60)}


def test_an_unfit_worker_ends_the_run(client, monkeypatch):
    with pytest.raises(cfsa_seg.InputError, match=r'does not see .* a shared disk'):
        list(cluster.Cluster(client, badge=Path.cwd() / 'only here').map(str, [1]))
    monkeypatch.setattr(cluster, '__version__', '0.0.1')
    with pytest.raises(cfsa_seg.InputError, match=r'it has cfsa-seg .*, not 0\.0\.1'):
        list(cluster.Cluster(client, badge=Path.cwd()).map(str, [1]))


@pytest.mark.parametrize('command', ['predict', 'lines'])
def test_a_missing_extra_is_named(server, command, monkeypatch, capsys):
    for module in ('distributed', 's3fs'):
        monkeypatch.setitem(sys.modules, module, None)
    assert run(command, 'in', '-o', 'out', '--scheduler', 'tcp://127.0.0.1:1') == 1
    assert run(command, 's3://lidar/in', '-o', 'out') == 1
    first, second = capsys.readouterr().err.splitlines()
    assert 'extra [dask]' in first and 'extra [s3]' in second and not os.path.exists('out')


def test_ranks_do_not_share_a_bucket(s3, monkeypatch, capsys):
    monkeypatch.setenv('RANK', '0')
    monkeypatch.setenv('WORLD_SIZE', '2')
    assert run('predict', 'in', '-o', 's3://lidar/out') == 1
    assert 'start one process, with --scheduler' in capsys.readouterr().err
