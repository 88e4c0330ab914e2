import shutil
from dataclasses import replace

import pytest

from cloud.check import check_store
from cloud.store import StoreWriter
from cloud.store.gaps import Total
from protocol.errors import SparsecamError
from protocol.messages import FIRST_LOSS_NUMBER, Loss, pack
from tests.clips import moving_frames, read_frames
from tests.cloud.test_renderer import StopAt, render
from tests.faults.rig import audit
from tests.streams import recording, status_of, store_messages

MESSAGES = recording(moving_frames(70, 32, 32), cr=25)
HELLO, *CHUNKS, END = MESSAGES


def flip(folder, message):
    segment = min(folder.glob("segments/*"))
    data = bytearray(segment.read_bytes())
    data[data.index(pack(message)) + 20] ^= 1
    segment.write_bytes(data)


@pytest.mark.parametrize("finder", [check_store, lambda folder: render(folder, StopAt())])
def test_a_damaged_chunk_becomes_a_gap_up_to_the_next_key_frame(tmp_path, finder):
    flip(store_messages(tmp_path, MESSAGES), CHUNKS[1])
    finder(tmp_path)
    assert audit(tmp_path) == [(63, {"damaged": 7})]
    assert not check_store(tmp_path).is_sound


def test_a_payload_that_no_encoder_wrote_is_found_despite_its_checksum(tmp_path):
    store_messages(tmp_path, [HELLO, replace(CHUNKS[0], payload=b"odd"), *CHUNKS[1:], END])
    (found,) = check_store(tmp_path).findings
    assert (found.frames, found.gaps) == (60, {"damaged": Total(1, 10)})


def test_a_damaged_greeting_is_borrowed_from_a_later_segment(tmp_path):
    store_messages(tmp_path, MESSAGES[:5])
    flip(store_messages(tmp_path, MESSAGES), HELLO)
    assert check_store(tmp_path).is_sound
    assert audit(tmp_path) == [(70, {})]


def test_a_missing_segment_is_named(tmp_path):
    (store_messages(tmp_path, MESSAGES) / "segments" / "0000000001.seg").unlink()
    assert check_store(tmp_path).unreadable_segments == ["0000000001.seg"]


def test_a_segment_with_no_greeting_anywhere_is_named_even_without_the_index(tmp_path):
    flip(store_messages(tmp_path, MESSAGES), HELLO)
    (tmp_path / "index.sqlite").unlink()
    assert check_store(tmp_path).unreadable_segments == ["0000000001.seg"]


def test_the_end_of_a_segment_that_was_cut_off_is_a_gap(tmp_path):
    (segment,) = store_messages(tmp_path, MESSAGES).glob("segments/*")
    data = segment.read_bytes()
    segment.write_bytes(data[: data.index(pack(CHUNKS[-4]))])
    assert not check_store(tmp_path).is_sound
    assert audit(tmp_path) == [(60, {"damaged": 10})]


def test_a_ruined_index_is_rebuilt_and_a_broken_video_written_again(tmp_path):
    videos = render(store_messages(tmp_path, MESSAGES), StopAt())
    videos[1].write_bytes(videos[1].read_bytes()[:-300])
    (tmp_path / "index.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(SparsecamError, match="sparsecam check"):
        StoreWriter(tmp_path)
    verdict = check_store(tmp_path)
    assert verdict.is_sound and list(tmp_path.glob("video/*")) == videos[:1]
    assert [len(read_frames(video)) for video in render(tmp_path, StopAt())] == [30, 30, 10]


def test_an_index_from_an_old_backup_catches_up(tmp_path):
    with StoreWriter(tmp_path / "store") as store:
        store.add(HELLO, MESSAGES[:5])
        shutil.copytree(tmp_path / "store", tmp_path / "backup")
        store.add(HELLO, MESSAGES)
    shutil.copytree(tmp_path / "store/segments", tmp_path / "backup/segments", dirs_exist_ok=True)
    with StoreWriter(tmp_path / "backup"):
        assert audit(tmp_path / "backup") == [(70, {})]


def test_a_store_in_use_is_left_alone(tmp_path):
    with StoreWriter(tmp_path), pytest.raises(SparsecamError, match="another cloud"):
        check_store(tmp_path)


def test_a_hole_is_awaited_until_the_edge_says_more_and_a_stored_frame_is_never_lost(tmp_path):
    with StoreWriter(tmp_path) as store:
        store.add(HELLO, [HELLO, CHUNKS[0], *CHUNKS[12:]])
        assert audit(tmp_path) == [(43, {"awaited": 27})]
        store.add(HELLO, [Loss(HELLO.recording, FIRST_LOSS_NUMBER, 0, 10, "spool_full")])
        store.note(status_of(HELLO, settled=20))
        assert audit(tmp_path) == [(43, {"spool_full": 7, "damaged": 10, "awaited": 10})]
