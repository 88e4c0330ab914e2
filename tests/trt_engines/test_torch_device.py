import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from trt_engines.batching import batched  # noqa: E402
from trt_engines.torch_device import Copier  # noqa: E402

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_calls_that_queue_up_are_batched_by_shape_and_get_their_own_answers():
    batches, busy, asked = [], Event(), []

    def double(values):
        batches.append(tuple(values.shape))
        busy.wait(30)
        return values * 2, -values

    call = batched(double)

    def ask(number):
        values = torch.full((1, 2 + number % 2), float(number))
        asked.append(number)
        doubled, negated = call(values)
        return torch.equal(doubled, values * 2) and torch.equal(negated, -values)

    with ThreadPoolExecutor(9) as pool:
        answers = pool.map(ask, range(9))
        while len(asked) < 9:
            time.sleep(0.01)
        busy.set()
        assert all(answers)
    assert sum(count for count, _ in batches) == 9
    assert len(batches) < 9


def test_a_failed_batch_raises_and_the_next_one_runs():
    call = batched(lambda values: [values.reshape(1, 4)])
    with pytest.raises(RuntimeError, match="invalid"):
        call(torch.zeros(1, 3))
    assert call(torch.zeros(1, 2, 2))[0].shape == (1, 4)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_threads_that_copy_at_once_get_their_own_data_back(device):
    copier = Copier(torch.device(device))

    def round_trip(seed):
        array = np.random.default_rng(seed).integers(100, size=(300, 400), dtype=np.uint8)[::-1]
        return np.array_equal(copier.download(copier.upload(array) * 2), array * 2)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(round_trip, range(64)))
