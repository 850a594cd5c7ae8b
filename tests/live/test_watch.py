import os
from itertools import count

import fsspec

from siftline.live.watch import FileWatcher


def watching(uri, interval=1):
    """Each call of `settled` is one look."""
    watcher = FileWatcher([str(uri), None], interval, clock=count(step=100).__next__)
    watcher.begin_reading()
    return watcher


def looks(watcher, number=3):
    return [watcher.settled() for _ in range(number)]


def test_a_file_is_reloaded_only_once_it_has_stopped_changing(tmp_path):
    (file := tmp_path / "terms.yaml").write_text("a")
    watcher = watching(file)
    assert not any(looks(watcher))
    for size in range(2, 6):
        file.write_text("a" * size)
        assert not any(looks(watcher, 2))
    assert watcher.settled()
    watcher.begin_reading()
    assert not any(looks(watcher))


def test_a_config_map_swap_is_seen_though_size_and_time_are_the_same(tmp_path):
    for version in "12":
        (tmp_path / version).mkdir()
        (tmp_path / version / "terms.yaml").write_text(version)
        os.utime(tmp_path / version / "terms.yaml", (0, 0))
    (tmp_path / "..data").symlink_to("1")
    (tmp_path / "terms.yaml").symlink_to("..data/terms.yaml")
    of_file, of_folder = watching(tmp_path / "terms.yaml"), watching(tmp_path)
    (tmp_path / "..data_tmp").symlink_to("2")
    (tmp_path / "..data_tmp").rename(tmp_path / "..data")
    assert looks(of_file) == looks(of_folder) == [False, False, True]


def test_a_file_behind_a_uri_is_watched_too(tmp_path):
    uri, memory = f"memory://{tmp_path.name}/terms.yaml", fsspec.filesystem("memory")
    memory.pipe(uri, b"a")
    watcher = watching(uri)
    assert not any(looks(watcher))
    memory.pipe(uri, b"bb")
    assert any(looks(watcher))


def test_an_interval_of_zero_turns_watching_off(tmp_path):
    watcher = watching(tmp_path / "terms.yaml", interval=0)
    (tmp_path / "terms.yaml").write_text("a")
    assert not any(looks(watcher))
