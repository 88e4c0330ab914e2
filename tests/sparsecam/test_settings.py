from pathlib import Path

import pytest
from typer.main import get_command

import launch
from cloud.store import StoreReader
from protocol.errors import SparsecamError
from sparsecam.commands.settings import configure
from tests.clips import moving_frames, write_clip
from tests.processes import free_address, sparsecam, started, wait_for_line

GROUP = get_command(launch.app)
EXAMPLE = Path(__file__).parents[2] / "deploy/sparsecam.toml"


@pytest.fixture
def parsed(tmp_path):
    def parse(text, command, *flags):
        (tmp_path / "s.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        configured = configure(GROUP, [command, "--config", str(tmp_path / "s.toml"), *flags])
        return GROUP.commands[command].make_context(command, configured.arguments[1:]).params

    return parse


def test_flags_beat_the_environment_which_beats_a_camera_a_table_and_the_top(parsed, monkeypatch):
    text = """
    limit = 1
    confidence = 0.1
    detect_every = 1
    background = 1
    gray = true
    [edge]
    limit = 2
    confidence = 0.2
    detect-every = 2
    background = 2
    [cameras.gate]
    source = "rtsp://camera"
    limit = 3
    confidence = 0.3
    detect-every = 3
    """
    monkeypatch.setenv("SPARSECAM_LIMIT", "4")
    monkeypatch.setenv("SPARSECAM_CONFIDENCE", "0.4")
    values = parsed(text, "edge", "--limit=5")
    names = ("limit", "confidence", "detect_every", "background", "gray", "camera")
    assert [values[name] for name in names] == [5, 0.4, 3, 2, True, "gate"]


def test_a_mode_replaces_a_weaker_one_and_a_switch_can_be_turned_off(parsed, monkeypatch):
    monkeypatch.setenv("SPARSECAM_GRAY", "no")
    values = parsed("store='s'\nquality=30\ngray=true\nboxes=false", "run", "--bitrate", "1M")
    assert [values[n] for n in ("quality", "bitrate", "gray", "boxes")] == [
        None,
        "1M",
        False,
        False,
    ]


def test_the_example_serves_both_ends_with_paths_from_its_folder(parsed, monkeypatch, tmp_path):
    text = EXAMPLE.read_text()
    assert Path(parsed(text, "cloud")["keys"]) == tmp_path / "cloud.keys"
    assert parsed(text, "edge", "--camera", "yard")["source"] == "/dev/video0"
    with pytest.raises(SparsecamError, match="needs the environment variable GATE_PASSWORD"):
        parsed(text, "edge", "--camera", "gate")
    monkeypatch.setenv("GATE_PASSWORD", "p@ss${X}")
    gate = parsed(text, "edge", "--camera", "gate")
    assert gate["source"] == "rtsp://viewer:p@ss${X}@192.0.2.10/stream1"
    assert gate["classes"] == "person,car"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[cloud]\nkeep-fro = '1d'", r"\[cloud\] has no setting 'keep-fro'; did you mean keep-for"),
        ("[camera.gate]\nsource = 'a'", "no setting 'camera'"),
        ("[[cameras]]\nsource = 'a'", r"write each camera as a table"),
        ("[cameras.yard]", r"no camera 'gate', only \['yard'\]"),
        ("source = rtsp://me:secret@camera", r"not valid TOML: .*line 1"),
        ("gray = 'maybe'", "gray is true or false"),
        ("#" * (1 << 21), "over 1 MiB"),
    ],
    ids=range(7),
)
def test_a_mistake_anywhere_in_the_file_is_named(parsed, text, message):
    with pytest.raises(SparsecamError, match=message) as caught:
        parsed(text, "edge", "--camera", "gate")
    assert "secret" not in str(caught.value)


def test_one_edge_runs_every_camera_and_outlives_a_broken_one(tmp_path):
    write_clip(tmp_path / "clip.mp4", [frame.picture for frame in moving_frames(6)])
    address, config = free_address(), tmp_path / "site.toml"
    config.write_text(
        f"cloud = {{bind = '{address}', store = 'store', decoder = 'none', http = 'off'}}\n"
        f"edge = {{connect = '{address}', spool = 'spool', detector = 'none'}}\n"
        "cameras = {gate = {source = 'clip.mp4'}, 'back yard' = {source = 'clip.mp4', limit = 2}, "
        "broken = {source = 'missing.mp4'}}"
    )
    with started("cloud", "--config", config) as cloud:
        wait_for_line(cloud, "listening on")
        done = sparsecam("edge", "--config", config, "--fast", expect=1)
    assert "broken: cannot read" in done.stderr
    with StoreReader(tmp_path / "store") as store:
        counts = {name: store.frame_count(*store.recordings(name)) for name in store.cameras()}
    assert counts == {"back yard": 2, "gate": 6}


def test_run_takes_its_source_from_a_camera_or_the_environment(parsed, monkeypatch, tmp_path):
    text = "store = 's'\n[cameras.gate]\nsource = 'clip.mp4'\nkeys = 'gate.keys'"
    assert parsed(text, "run")["configured"] == str(tmp_path / "clip.mp4")
    monkeypatch.setenv("SPARSECAM_SOURCE", "rtsp://camera")
    assert parsed(text, "run")["configured"] == "rtsp://camera"
