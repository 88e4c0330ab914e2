from contextlib import suppress
from dataclasses import replace

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protocol import messages
from protocol.errors import ProtocolError
from protocol.messages import Ack, Loss, NeedHello, Ping, Refusal, pack, unpack
from tests.clips import moving_frames
from tests.streams import LABELS, one_box, recording, status_of

HELLO, CHUNK, END = recording(moving_frames(2, pixel_aspect=(4, 3)), objects=lambda _: one_box())
ALL = [HELLO, CHUNK, END, Ack(b"12345678", 3), NeedHello(b"12345678"), Refusal("no"), Ping(7)]
ALL += [
    replace(CHUNK, missed=(0, 3)),
    status_of(HELLO),
    Loss(b"12345678", 1 << 48, 2, 5, "damaged"),
]

anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text()
    | st.binary(),
    lambda inner: st.lists(inner, max_size=7) | st.dictionaries(st.text(), inner, max_size=1),
    max_leaves=8,
)


@pytest.mark.parametrize("message", ALL, ids=lambda m: type(m).__name__)
def test_every_message_survives_the_wire(message):
    assert unpack(pack(message)) == message


@settings(max_examples=300)
@given(st.sampled_from(ALL), st.integers(0, 9), anything)
def test_any_value_in_any_field_is_kept_as_it_is_or_refused(message, place, value):
    items = msgpack.unpackb(pack(message))
    items[place % len(items)] = value
    with suppress(ProtocolError):
        assert msgpack.unpackb(pack(unpack(msgpack.packb(items)))) == items


@given(st.sampled_from(ALL), st.floats(0, 0.999))
def test_a_message_cut_short_is_refused(message, share):
    data = pack(message)
    with pytest.raises(ProtocolError, match="malformed"):
        unpack(data[: int(share * len(data))])


@pytest.mark.parametrize("data", [b"", b"hello", b"\x91" * 5000, b"\xdd\xff\xff\xff\xff", b"\xc1"])
def test_other_bytes_are_refused(data):
    with pytest.raises(ProtocolError, match="malformed"):
        unpack(data)


def test_another_version_is_named_whatever_its_fields():
    with pytest.raises(ProtocolError, match="version 2 and this cloud version 1"):
        unpack(msgpack.packb([0, 2, "anything"]))


def test_an_oversized_picture_is_refused():
    items = msgpack.unpackb(pack(CHUNK))
    items[4][:2] = 16000, 16000
    with pytest.raises(ProtocolError, match="16000x16000 picture is outside the limits"):
        unpack(msgpack.packb(items))


@pytest.mark.parametrize("aspect", [[0, 0], [1, 0], [2**40, 1]])
def test_an_impossible_pixel_aspect_is_refused(aspect):
    items = msgpack.unpackb(pack(CHUNK))
    items[4][5] = aspect
    with pytest.raises(ProtocolError, match="pixel aspect"):
        unpack(msgpack.packb(items))


@pytest.mark.parametrize("name", ["", " gate", "a\nb", "\x1b[2J", "x" * 101])
def test_camera_names_are_plain_text(name):
    with pytest.raises(ProtocolError, match="camera name"):
        replace(HELLO, camera=name)


def test_objects_keep_their_label_score_and_place():
    found = one_box((0.1, 7.5, 16383.9, 900.2), "car", 0.4321)
    again = messages.unpack_objects(messages.pack_objects(found, LABELS), LABELS)
    assert again.labels == ("car",)
    np.testing.assert_allclose(again.scores, found.scores, atol=1e-4)
    np.testing.assert_allclose(again.boxes, found.boxes, atol=0.17)


def test_an_object_of_an_unannounced_class_is_refused():
    with pytest.raises(ProtocolError, match="class"):
        messages.unpack_objects(messages.pack_objects(one_box(label="car"), LABELS), LABELS[:1])
