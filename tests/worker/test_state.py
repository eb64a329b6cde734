import pytest

from dataflow.worker.state import Phase, State
from tests.support.waiting import wait_for


def after(*phases):
    state = State()
    for phase in phases:
        assert state.enter(phase)
    return state


def test_sources_read_only_while_live():
    state = State()
    for phase in (Phase.STANDBY, Phase.STARTING, Phase.SYNCING, Phase.LIVE, Phase.STOPPING):
        assert state.enter(phase)
        assert state.may_read == (phase is Phase.LIVE)


def test_standby_cannot_go_live_without_starting_and_syncing():
    state = after(Phase.STANDBY)
    assert not state.enter(Phase.LIVE)
    assert not state.enter(Phase.SYNCING)
    assert (state.phase, state.flowing.is_set()) == (Phase.STANDBY, False)


def test_stop_outranks_a_restart_whichever_comes_first():
    assert after(Phase.RESTARTING, Phase.STOPPING).phase is Phase.STOPPING
    assert not after(Phase.STOPPING).enter(Phase.RESTARTING)


@pytest.mark.parametrize("ending", [Phase.RESTARTING, Phase.STOPPING])
def test_sync_that_finishes_after_the_end_began_does_not_go_live(ending):
    state = after(Phase.SYNCING, ending)
    assert not state.enter(Phase.LIVE)
    assert state.ending.is_set()


def test_wait_for_postgres_holds_the_sources_back_and_is_no_stall():
    state = after(Phase.SYNCING, Phase.LIVE)
    state.turn()
    with state.waiting("postgres"):
        wait_for(lambda: not state.may_read, "backpressure")
        assert not state.stalled(0)
    assert state.may_read
    assert state.stalled(0)


@pytest.mark.parametrize(
    ("dependency", "reads"), [("postgres", False), ("dlq", False), ("kafka", True)]
)
def test_peer_that_is_held_up_holds_our_sources_back_unless_by_kafka(dependency, reads):
    state = after(Phase.SYNCING, Phase.LIVE)
    state.peer_waits_for = dependency
    assert state.may_read == reads
