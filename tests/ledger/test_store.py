from codegenie.ledger.store import open_store, store_path


def on_disk():
    return b"".join(file.read_bytes() for file in store_path().parent.iterdir())


def test_purge_leaves_no_content_though_the_store_is_open_elsewhere(five, command):
    with open_store() as store:
        digests = [store.put(b"private" * size) for size in (1, 100_000)]
        assert command("purge")["freed_bytes"] > 600_000
        assert [store.get(digest) for digest in digests] == [None, None]
        assert b"private" not in on_disk()
    assert command("verify")["head"]["seq"] == 6


def test_purge_removes_a_damaged_store(command):
    store_path().parent.mkdir(parents=True)
    store_path().write_bytes(b"private" * 1000)
    assert (command("purge").code, on_disk()) == (0, b"")


def test_eviction_gives_space_back_and_keeps_what_was_used_last():
    with open_store() as store:
        digests = [store.put(bytes([number]) * 200_000) for number in range(5)]
        store.touch(digests[:1])
        for keep in (3, 1):
            assert store.evict(keep * 200_000) == 2
            assert len(on_disk()) < keep * 200_000 + 100_000
        assert [store.get(digest) is not None for digest in digests] == [True, False, False, False, False]
