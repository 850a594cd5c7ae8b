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
    """From a reader or a member."""
    records = []

    def enough():
        polled = reader.poll(limit, 0.1)
        new = [record for batch in polled for record in batch] if isinstance(polled, list) else polled
        assert len(new) <= limit
        records.extend(new)
        return len(records) >= count

    eventually(enough)
    return records
