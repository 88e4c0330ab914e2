"""Both ends, with their real spool and store, under seeded schedules of everything going wrong."""

import errno
import os
import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

from cloud.intake import Arrival, Intake
from cloud.store import StoreReader, StoreWriter, segments
from edge import spool_file
from edge.spool import Spool
from protocol.delivery import Front, Sender
from protocol.messages import Ack, pack
from tests.clips import moving_frames
from tests.faults.rig import short_and_full
from tests.streams import recording, status_of

FRAMES = [replace(f, missed=2 * (n % 17 == 5)) for n, f in enumerate(moving_frames(60))]
HELLO, *CHUNKS, END = recording(FRAMES, cr=16)
STORMY_TURNS = 40


class World:
    def __init__(self, folder, seed, stack):
        self.folder, self.random = folder, random.Random(seed)
        self.edge, self.cloud = (stack.enter_context(ExitStack()) for _ in range(2))
        self.severity = self.random.random()
        self.limit = 4096 * self.random.choice([23, 25, 27, 29, 100])  # from one chunk to all
        self.up, self.down, self.acknowledged = [], [], set()
        self.produced, self.recording, self.disk_is_full, self.front = 0, True, False, None
        self.start_edge()
        self.start_cloud()
        self.spool.begin(HELLO)

    def happens(self, chance):
        return self.random.random() < chance * self.severity

    def start_edge(self):
        self.edge.close()
        self.spool = self.edge.enter_context(Spool(self.folder / "spool", "gate", self.limit))
        self.sender = Sender(self.spool)

    def start_cloud(self, lose_index=False):
        self.cloud.close()
        if lose_index:
            (self.folder / "index.sqlite").unlink()
        self.intake = Intake(self.cloud.enter_context(StoreWriter(self.folder)))

    def travel(self, queue, messages):
        """Loses, repeats, reorders and holds back."""
        for message in messages:
            queue += [message] * (not self.happens(0.4)) * (1 + self.happens(0.2))
        if self.happens(0.4):
            self.random.shuffle(queue)
        held = self.random.randint(0, len(queue)) if self.happens(0.5) else 0
        return [queue.pop(0) for _ in range(len(queue) - held)]

    def turn(self, now_s):
        for chunk in CHUNKS[self.produced :][: self.random.randrange(4) * self.recording]:
            self.spool.add(chunk)
            self.produced += 1
            if chunk.format and self.happens(0.7):
                self.front = Front(HELLO.recording, chunk.number)
        if self.recording and self.produced == len(CHUNKS):
            self.spool.end(HELLO)
            self.recording = False
        if self.happens(0.04):
            self.start_edge()
            self.recording, self.front = False, None
        if self.happens(0.06):
            self.start_cloud(lose_index=self.happens(0.3))
        self.disk_is_full = self.happens(0.8 if self.disk_is_full else 0.2)

        sent = self.sender.due(now_s, self.front)
        if self.recording and self.happens(0.3):
            sent.append(pack(status_of(HELLO, settled=self.spool.backlog(HELLO.recording)[0])))
        answers = self.intake.answer([Arrival(m) for m in self.travel(self.up, sent)], now_s)
        self.acknowledged |= {answer.number for answer in answers if isinstance(answer, Ack)}
        for answer in self.travel(self.down, filter(None, answers)):
            self.sender.receive(answer, now_s)

    def audit(self):
        """Gives the frames that were stored, and those lost by reason."""
        made, stored, shown, lost = CHUNKS[: self.produced], set(), [], Counter()
        with StoreReader(self.folder) as store:
            (found,) = store.recordings("gate")
            number, decodes = 0, False
            while entry := store.entry_after(found, number):
                chunk = store.chunk(entry)
                assert chunk == made[entry.number - 1]
                decodes = bool(chunk.format) or (decodes and entry.number == number + 1)
                stored.add(number := entry.number)
                shown += [chunk] * decodes
            assert store.has_ended(found)
            for gap in store.gaps(found):
                lost[gap.reason.value] += gap.frames
        assert {n for n in self.acknowledged if 0 < n <= len(made)} <= stored
        frames = sum(len(chunk.objects) for chunk in shown)
        assert frames + lost.total() == (made[-1].end_frame if made else 0)
        assert lost["dropped"] == sum(sum(chunk.missed) for chunk in shown)
        assert set(+lost) <= {"dropped", "spool_full"}
        assert ("edge_died" in lost) == (len(made) < len(CHUNKS))
        assert not lost["spool_full"] or self.limit < 4096 * 100
        return Counter(stored=frames) + lost


@short_and_full("schedules", 12, 2000)
def test_every_frame_is_stored_once_or_counted(tmp_path, monkeypatch, schedules):
    append, totals = segments.append, Counter()

    def append_unless_full(store, serial, messages, now_us):
        places = append(store, serial, messages, now_us)
        if world.disk_is_full:
            cut = world.random.randint(places[0].offset, places[-1].end)
            os.truncate(segments.segment_path(store, serial), cut)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return places

    monkeypatch.setattr(segments, "append", append_unless_full)
    monkeypatch.setattr(spool_file, "JOURNAL_BYTES", 0)
    for seed in range(schedules):
        with ExitStack() as stack:
            world = World(tmp_path / str(seed), seed, stack)
            for now_s in range(10 * STORMY_TURNS):
                world.severity *= now_s < STORMY_TURNS
                if world.spool.recordings():
                    world.turn(now_s)
            assert not world.spool.recordings(), seed
        totals += world.audit()
    print(f"{schedules} schedules: {dict(totals)}")
    assert totals["spool_full"] and totals["stored"]
