"""What the tests of the clients share."""

from tests.brokers.witness import eventually


class Heard:
    def __init__(self):
        self.partitions, self.releases = None, 0

    def releasing(self):
        self.releases += 1

    def assigned(self, partitions):
        self.partitions = partitions


def drain(reader, count, limit=1000):
    records = []

    def enough():
        batch = reader.poll(limit, 0.1)
        assert len(batch) <= limit
        records.extend(batch)
        return len(records) >= count

    eventually(enough)
    return records
