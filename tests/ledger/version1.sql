-- A ledger of version 1. Every later release must open and verify it, so never edit this.
PRAGMA user_version = 1;
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time TEXT NOT NULL, actor TEXT NOT NULL,
    kind TEXT NOT NULL, run TEXT NOT NULL, subject TEXT NOT NULL, data TEXT NOT NULL,
    prev TEXT NOT NULL, hash TEXT NOT NULL);
CREATE INDEX events_by_subject ON events (kind, subject, time);
CREATE INDEX events_by_run ON events (run, kind);
CREATE TABLE spend (
    scope TEXT NOT NULL, name TEXT NOT NULL, nano_usd INTEGER NOT NULL, PRIMARY KEY (scope, name)
) WITHOUT ROWID;
INSERT INTO events VALUES (
    1, '0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f', '2026-12-25T10:00:00.000000+00:00', 'user:zoë', 'fix',
    '20261225-100000-0a0b0c', '/srv/my répo', '{"outcome":"changed","reason":"a \"b\"\n✓","seconds":1.5}',
    '0000000000000000000000000000000000000000000000000000000000000000',
    '87ee83214ee2cdab3748e7ac62d13c49bc94030c700f61d9b9f3ee58e8d1d455');
INSERT INTO events VALUES (
    2, '1e1e1e1e1e1e1e1e1e1e1e1e1e1e1e1e', '2026-12-25T10:05:00.000000+00:00', 'ci:gitlab:acme/app/7', 'ledger.purge',
    '20261225-100500-0d0e0f', '', '{"freed_bytes":4096}',
    '87ee83214ee2cdab3748e7ac62d13c49bc94030c700f61d9b9f3ee58e8d1d455',
    '0d0ece9b9b998e8f7227ef9f5e451e40450d778706f39d85a8b12e0f5dd161d7');
