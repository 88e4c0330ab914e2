"""`check`."""

from datetime import datetime, timezone

from protocol.errors import SparsecamError
from sparsecam.commands.common import Store
from sparsecam.commands.entry import option_groups

_LAST_DATE_S = 253_402_214_400  # in the year 9999


@option_groups
def check(*, store: Store) -> None:
    """Verify a store and rebuild its index, and list its gaps. Stop its cloud first."""
    from cloud.check import check_store
    from cloud.store.gaps import describe
    from sparsecam.progress import progress_bars

    with progress_bars() as bars:
        bar = bars.add_task("chunks decoded", total=None)
        verdict = check_store(store, on_chunk=lambda: bars.advance(bar))
    for found in verdict.findings:
        recording = found.recording
        started = datetime.fromtimestamp(
            min(recording.started_us / 1e6, _LAST_DATE_S), timezone.utc
        )
        print(
            f"{recording.hello.camera}: {found.frames} frames from {started:%Y-%m-%d %H:%M:%S} UTC "
            f"({recording.clock.value} time)"
        )
        for line in describe(found.gaps):
            print(f"  {line}")
        if found.broken_videos:
            print(f"  a video was broken: the next cloud writes {found.broken_videos} again")
    for name in verdict.unreadable_segments:
        print(f"{name} is missing or cannot be read")
    if not verdict.is_sound:
        raise SparsecamError("the store is damaged; the rest of it is indexed and can be used")
    print("The store is sound, and its index has been rebuilt.")
