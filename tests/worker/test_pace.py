from dataflow.worker.bytewax_compat.pace import Pace

EPOCH, SNAPSHOT = 10, 0.2


class Source:
    """A source as Bytewax runs it, on a clock of its own, asked a little late each time."""

    def __init__(self, pause, lateness, head_start):
        self.pause, self.lateness = pause, lateness
        self.now = self.began = -head_start
        self.pace = Pace(EPOCH, lambda: self.now)

    def read_until_its_epoch_closes(self, released_at):
        self.now = max(self.now, released_at)
        while True:
            self.pace.asked()
            pause = self.pace.pause(self.pause)
            if self.now - self.began >= EPOCH:
                self.began = self.now
                self.pace.closed_epoch()
                return self.now
            self.now += pause + self.lateness


def test_busy_and_quiet_sources_come_into_step_and_stay_there():
    sources = [Source(0.02, 0.0001, head_start=2), Source(0.1, 0.002, head_start=0)]
    released_at, skews = 0, []
    for _ in range(300):
        closed = [source.read_until_its_epoch_closes(released_at) for source in sources]
        released_at = max(closed) + SNAPSHOT
        skews.append(max(closed) - min(closed))

    assert skews[0] > 1.9
    assert max(skews[50:]) < 0.03
