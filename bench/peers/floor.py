"""The floor for Python: consume, read the headers and decode. It keeps nothing."""

from bench.peers.reader import Reader

if __name__ == "__main__":
    reader = Reader()
    for _ in reader.batches():
        pass
    reader.close()
