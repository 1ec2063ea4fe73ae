"""Which round gets which actor, and how messages travel. Neither needs Ray."""

import random
import socket
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from skewtune.engine import dispatch
from skewtune.engine.channel import Channel
from skewtune.engine.dispatch import Dispatcher, Handover

CPU, GPU = {"CPU": 1.0}, {"CPU": 1.0, "GPU": 0.25}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(dispatch, "time", clock)
    return clock


def dispatcher_of(*bundles, workers, surplus=0):
    dispatcher = Dispatcher()
    dispatcher.workers, dispatcher.surplus = workers, surplus
    dispatcher.waiting.extend(SimpleNamespace(bundle=b, number=n) for n, b in enumerate(bundles))
    return dispatcher


def finish(dispatcher, trial):
    dispatcher.start(trial)
    dispatcher.park(trial)


@pytest.mark.parametrize("workers", [1, 2, 50])
def test_rounds_start_in_order_on_no_more_actors_than_there_are_workers(clock, workers):
    dispatcher, luck = dispatcher_of(*[CPU] * 200, workers=workers), random.Random(workers)
    started, actors = [], 0
    while dispatcher.unfinished:
        while dispatcher.next_round(trial := f"t{len(started)}"):
            actors += not dispatcher.take_handover()
            started.append(dispatcher.start(trial).number)
        assert len(dispatcher.running) == workers or not dispatcher.waiting
        for trial in luck.sample(list(dispatcher.running), min(3, len(dispatcher.running))):
            dispatcher.park(trial)
    assert (started, actors) == (list(range(200)), workers)


def test_an_actor_that_is_starting_is_left_to_start_unless_another_stays_idle(clock):
    dispatcher = dispatcher_of(CPU, CPU, CPU, workers=2)
    assert [bool(dispatcher.next_round(trial)) for trial in "abc"] == [True, True, False]
    finish(dispatcher, "a")
    assert (dispatcher.next_round("c").number, dispatcher.take_handover()) == (2, ("a", "c"))
    finish(dispatcher, "c")
    assert (dispatcher.next_round("d"), dispatcher.take_handover()) == (None, None)
    clock.now += dispatch.SPARE_SECONDS
    assert (dispatcher.next_round("d"), dispatcher.take_handover()) == (None, ("c", "b"))


def test_a_round_that_asks_for_a_further_node_gets_the_next_free_actor(clock):
    dispatcher = dispatcher_of(CPU, CPU, CPU, workers=1, surplus=1)
    assert [bool(dispatcher.next_round(trial)) for trial in "abc"] == [True, True, False]
    finish(dispatcher, "a")
    assert (dispatcher.next_round("c"), dispatcher.take_handover()) == (None, Handover("a", "b"))


def test_a_worker_that_joins_gets_to_start_although_rounds_are_short(clock):
    dispatcher = dispatcher_of(CPU, CPU, CPU, workers=1, surplus=16)
    assert all(dispatcher.next_round(trial) for trial in "abc")
    dispatcher.workers = 2
    finish(dispatcher, "a")
    assert (dispatcher.next_round("d"), dispatcher.take_handover()) == (None, ("a", "c"))


def test_an_actor_of_another_size_makes_room(clock):
    dispatcher = dispatcher_of(CPU, GPU, workers=1)
    dispatcher.next_round("a")
    finish(dispatcher, "a")
    assert dispatcher.next_round("b").bundle == GPU
    assert (dispatcher.next_round("c"), dispatcher.take_handover()) == (None, ("a", "b"))


def test_a_round_is_not_blamed_for_an_actor_that_died_while_parked(clock):
    dispatcher = dispatcher_of(CPU, CPU, workers=1)
    dispatcher.next_round("a")
    finish(dispatcher, "a")
    round_ = dispatcher.next_round("b")
    dispatcher.take_handover()
    assert dispatcher.lose("b") is None
    assert dispatcher.next_round("c") is round_
    assert dispatcher.lose("c") is round_


def test_parked_actors_go_after_a_while_or_for_another_study(clock):
    dispatcher = dispatcher_of(CPU, CPU, CPU, workers=3)
    for trial in "abc":
        dispatcher.next_round(trial)
    for trial in "abc":
        finish(dispatcher, trial)
        clock.now += 10
    assert dispatcher.take_spares(idle_seconds=25) == ["a"]
    dispatcher.evict(beyond=1)
    assert dispatcher.evicted == ["c"]


def test_arrays_of_any_layout_cross_a_channel_which_then_ends():
    table = np.random.default_rng(0).random((20_000, 8))
    arrays = [table, table.T, table[::2, 1:], table[:, :0], np.arange(5, dtype=np.int32)]
    near, far = map(Channel, socket.socketpair())
    assert not far.poll(0)
    sender = threading.Thread(target=lambda: (near.send(arrays), near.close()))
    sender.start()
    assert far.poll(60)
    for sent, received in zip(arrays, far.receive(), strict=True):
        np.testing.assert_array_equal(received, sent, strict=True)
    with pytest.raises(EOFError):
        far.receive()
    sender.join()
    far.close()
