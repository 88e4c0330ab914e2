import json
import os
import stat
from dataclasses import replace

import pytest

from protocol.errors import SparsecamError
from protocol.link import Keys, Roster, check_address


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.9.1", "localhost", "[::1]"])
def test_loopback_needs_no_keys(host):
    assert check_address(f"tcp://{host}:5555", keyed=False) is None


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "[::]", "eth0", "localhost.example", "192.0.2.1"])
def test_any_other_address_needs_keys(host):
    assert check_address(f"tcp://{host}:5555", keyed=True) is None
    with pytest.raises(SparsecamError, match="needs --keys"):
        check_address(f"tcp://{host}:5555", keyed=False)


@pytest.mark.parametrize(
    "address",
    [
        "",
        "127.0.0.1:5555",
        "tcp://127.0.0.1",
        "ipc://x",
        "tcp://a;127.0.0.1:1",
        "tcp://127.0.0.1:70000",
    ],
)
def test_a_malformed_address_gets_an_example(address):
    with pytest.raises(SparsecamError, match="an address like"):
        check_address(address, keyed=True)


def test_key_files_are_private_and_know_their_side(tmp_path):
    keys, path = Keys.generate(), tmp_path / "cloud.keys"
    keys.write(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert Keys.read(path, of_cloud=True) == keys
    assert keys.secret not in repr(keys)
    with pytest.raises(SparsecamError, match="keys of the cloud, not of a camera"):
        Keys.read(path, of_cloud=False)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"public": "_" * 40, "secret": "#" * 40}),
        "",
        "[]",
        '{"public": "a", "secret": "b"}',
        '{"public": 1}',
    ],
)
def test_another_file_is_not_taken_for_keys(tmp_path, text):
    (tmp_path / "keys").write_text(text)
    with pytest.raises(SparsecamError, match="not a file from"):
        Keys.read(tmp_path / "keys", of_cloud=True)


def test_a_key_file_that_all_can_read_is_refused(tmp_path):
    Keys.generate().write(path := tmp_path / "cloud.keys")
    path.chmod(0o644)
    with pytest.raises(SparsecamError, match="chmod 600"):
        Keys.read(path, of_cloud=True)


def test_nobody_is_let_in_while_the_key_file_is_unreadable(tmp_path, caplog):
    camera, path = Keys.generate().public, tmp_path / "cloud.keys"
    keys = replace(Keys.generate(), cameras={"gate": camera})
    keys.write(path)
    roster = Roster(path)
    path.write_text("{")
    assert [roster.camera(camera) for _ in range(2)] == [None, None]
    assert len(caplog.messages) == 1
    keys.write(path)
    assert roster.camera(camera) == "gate"


def test_a_rewritten_key_file_keeps_its_owner_and_its_groups_access(tmp_path):
    path = tmp_path / "cloud.keys"
    Keys.generate().write(path)
    owner = os.getuid() or 1234
    os.chown(path, owner, -1)
    path.chmod(0o640)
    Keys.generate().write(path)
    assert (path.stat().st_uid, path.stat().st_mode & 0o777) == (owner, 0o640)
