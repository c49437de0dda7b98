PRAGMA journal_mode = wal;
PRAGMA application_id = 1936158310;
PRAGMA user_version = 2;
CREATE TABLE runs (
    id TEXT PRIMARY KEY, epoch INTEGER NOT NULL, seq INTEGER NOT NULL, hash TEXT NOT NULL
);
CREATE TABLE events (
    run TEXT NOT NULL, seq INTEGER NOT NULL, at REAL NOT NULL, body TEXT NOT NULL,
    hash TEXT NOT NULL, once TEXT, PRIMARY KEY (run, seq)
);
CREATE UNIQUE INDEX events_once ON events (run, once) WHERE once IS NOT NULL;
CREATE TABLE blobs (hash TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE projections (
    run TEXT NOT NULL, name TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (run, name)
);
