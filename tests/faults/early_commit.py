"""siftline with its promise broken on purpose: it commits without waiting for the acknowledgement."""

from siftline.cli import main
from siftline.stream.delivery import Delivery

if __name__ == "__main__":
    assert callable(Delivery._flush)
    Delivery._flush = lambda self: None
    main()
