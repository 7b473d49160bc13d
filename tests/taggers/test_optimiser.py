"""The training step, as far as a CPU can show what a GPU will do."""

import json

import numpy as np
import pytest
import torch

from bayesseq import evaluate, predict, train, train_counts
from bayesseq.support import devices
from bayesseq.taggers import optimiser
from tests.benchmarks import device as benchmark
from tests.helpers import COUNTS, GOLD, load

RECORDS = load(GOLD)


def test_arrays_travel_together_and_arrive_unchanged():
    arrays = [np.arange(3, dtype=np.float16), np.zeros((0, 2)), np.eye(3, dtype=np.int64)[:, :2], np.array([True])]
    tensors = devices.send(torch.device("cpu"), *arrays)
    assert len({tensor.untyped_storage().data_ptr() for tensor in tensors}) == 1
    for array, tensor, back in zip(arrays, tensors, devices.fetch(*tensors), strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array, strict=True)
        np.testing.assert_array_equal(back, array)


@pytest.mark.parametrize("options", [{"fine_tune": False}, {"fine_tune": True}, {"tagger": "bilstm-crf"}])
def test_a_step_reads_from_the_device_once(options, tiny_encoder, monkeypatch):
    reads, step, to_cpu = [], optimiser.Optimiser.step, torch.Tensor.cpu

    def watched(*arguments):
        reads.append(0)
        with monkeypatch.context() as inside:
            inside.setattr(torch.Tensor, "cpu", lambda tensor: reads.append(reads.pop() + 1) or to_cpu(tensor))
            step(*arguments)

    monkeypatch.setattr(optimiser.Optimiser, "step", watched)
    train(RECORDS[:60], epochs=2, **options, **({} if "tagger" in options else {"encoder": tiny_encoder}))
    assert set(reads) == {1}


def test_a_device_with_room_gets_fewer_and_larger_batches(tiny_encoder, monkeypatch):
    sizes, step = [], optimiser.Optimiser.step
    monkeypatch.setattr(optimiser, "room_on", lambda device: 4096)
    monkeypatch.setattr(optimiser, "_ENOUGH_STEPS", 100)
    monkeypatch.setattr(optimiser.Optimiser, "step", lambda *given: sizes.append(len(given[1])) or step(*given))
    tagger = train(RECORDS[:240], encoder=tiny_encoder, fine_tune=False)
    assert len(sizes) == 100
    assert max(sizes) > 150
    assert evaluate(predict(RECORDS[240:], tagger), RECORDS[240:]).f1 > 0.75
    sizes.clear()
    train_counts(load(COUNTS)[:50], encoder=tiny_encoder, reward="counts", rounds=1)
    assert sizes == [64] * 100
    sizes.clear()
    train_counts(load(COUNTS)[:50], encoder=tiny_encoder, reward="counts", learner="q", rounds=1)
    assert sizes == [24] * 250


def test_the_gradient_scaler_is_part_of_the_checkpoint(monkeypatch):
    network = train(RECORDS[:5], tagger="bilstm-crf", epochs=1).network
    monkeypatch.setattr(optimiser, "low_precision", lambda device: torch.float16)
    first, second = optimiser.Optimiser(network, 10), optimiser.Optimiser(network, 10)
    for factor in (1, np.inf):  # the second step overflows, and halves the scale
        first.step([["Ana"]], lambda scores, steps, factor=factor: (factor * np.ones_like(scores), steps))
    values, arrays = first.state()
    second.restore(json.loads(json.dumps(values)), arrays)
    assert (second.scaler.get_scale(), second.done) == (2**15, 2)


def test_a_run_on_the_cpu_asks_no_driver(tiny_encoder, monkeypatch):
    def old_driver(*arguments, **options):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    for name in ("device_count", "get_rng_state", "manual_seed_all", "_lazy_init"):
        monkeypatch.setattr(torch.cuda, name, old_driver)
    assert predict(RECORDS[0], train(RECORDS[:5], encoder=tiny_encoder, epochs=1, device="cpu"), device="cpu")


def test_threads_limit_torch_for_the_run_alone(tiny_encoder, monkeypatch):
    seen, before, linear = set(), torch.get_num_threads(), torch.nn.functional.linear
    monkeypatch.setattr(
        torch.nn.functional, "linear", lambda *given: seen.add(torch.get_num_threads()) or linear(*given)
    )
    tagger = train(RECORDS[:5], encoder=tiny_encoder, epochs=1, threads=3, device="cpu")
    predict(RECORDS[5:7], tagger, threads=3)
    train_counts(load(COUNTS)[7:9], encoder=tiny_encoder, rounds=1, updates=1, threads=3, device="cpu")
    assert (seen, torch.get_num_threads()) == ({3}, before)


def test_the_benchmark_gives_a_rate_for_every_row(capsys):
    benchmark.main("cpu", seconds=0, n_words=2000, shape={"width": 16})
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[3:]]
    assert len(rows) == 8
    assert all(int(cells[1].replace(",", "")) > 0 for cells in rows)
