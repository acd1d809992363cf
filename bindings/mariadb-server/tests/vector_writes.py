"""Writes to try on one server and through replication."""

from vector_support import DISTANCE, point, rows

# In this order, on a table {t} with the usual columns and 100 rows.
WRITES = [
    f"INSERT INTO {{t}} VALUES (201, '201 alone', 1, {point(201)})",
    f"INSERT INTO {{t}} {rows(202, 300)}",
    f"INSERT IGNORE INTO {{t}} {rows(290, 310)}",
    f"UPDATE {{t}} SET v = {point('id + 0.1')} WHERE id = 7",
    f"UPDATE {{t}} SET v = {point('id + 0.2')} WHERE tag < 4",
    "UPDATE {t} SET tag = tag + 1 WHERE id MOD 2",
    "UPDATE {t} SET v = v",
    "UPDATE {t} SET id = id + 1000 WHERE tag = 2",
    # These leave a string key equal to what it was, though its bytes differ.
    "UPDATE {t} SET name = UPPER(name) WHERE id MOD 3 = 0",
    "UPDATE {t} SET name = CONCAT(name, '  ') WHERE id MOD 4 = 0",
    "UPDATE {t} SET name = CONCAT(name, ' and some more') WHERE id MOD 5 = 0",
    "UPDATE {t} SET name = CONCAT('é', id) WHERE id MOD 7 = 0",
    f"UPDATE {{t}} SET id = -id, name = -id, v = {point('id')} WHERE tag = 4",
    "UPDATE {t} SET id = id + 1 WHERE id > 1000 ORDER BY id DESC",
    f"UPDATE IGNORE {{t}} SET id = 2, v = {point(0.3)} WHERE id = 8",
    f"UPDATE {{t}} SET tag = 50 ORDER BY {DISTANCE} LIMIT 5",
    f"UPDATE {{t}} JOIN seq_1_to_60 ON id = seq SET v = {point('seq + 0.4')}",
    f"UPDATE seq_40_to_90 STRAIGHT_JOIN {{t}} ON id = seq SET v = {point('seq + 0.5')}",
    "UPDATE seq_20_to_50 STRAIGHT_JOIN {t} ON id = seq SET tag = 60",
    f"REPLACE INTO {{t}} SELECT seq, CONCAT('r', seq), 0, {point('seq + 0.6')} FROM seq_80_to_130",
    "REPLACE INTO {t} SELECT * FROM {t} WHERE id < 30",
    f"INSERT INTO {{t}} {rows(120, 150)} ON DUPLICATE KEY UPDATE v = {point('seq + 0.7')}",
    f"INSERT INTO {{t}} {rows(140, 160)} ON DUPLICATE KEY UPDATE tag = 70",
    f"INSERT INTO {{t}} SELECT 400 + seq MOD 3, seq, 0, {point('seq')} FROM seq_401_to_440 "
    "ON DUPLICATE KEY UPDATE v = VALUES(v)",
    "DELETE FROM {t} WHERE id = 2",
    "DELETE FROM {t} WHERE tag = 6",
    f"DELETE FROM {{t}} ORDER BY {DISTANCE} LIMIT 3",
    "DELETE {t} FROM seq_200_to_230 STRAIGHT_JOIN {t} ON id = seq",
    "DELETE FROM {t} WHERE id > 290 RETURNING id",
    f"INSERT INTO {{t}} {rows(501, 600)}",
    f"INSERT INTO {{t}} SELECT id + 5000, id + 5000, tag, v FROM {{t}} ORDER BY {DISTANCE} LIMIT 9",
    "DELETE FROM {t}",
    f"INSERT INTO {{t}} {rows(1, 30)}",
]

CHILD = "FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE"


def make_family(sql, keys="PRIMARY KEY (id)"):
    sql("CREATE TABLE parent (id INT PRIMARY KEY) SELECT seq AS id FROM seq_1_to_100")
    sql.create(keys=f"{keys}, {CHILD}")


def add_child(id):
    return [
        f"INSERT INTO parent VALUES ({id})",
        f"INSERT INTO t VALUES ({id}, 'new', 0, {point(id + 0.5)})",
    ]


def move(old, new):
    return f"UPDATE parent SET id = {new} WHERE id = {old}"


CASCADES = {
    "delete": ["DELETE FROM parent WHERE id MOD 3 = 0"],
    "delete all": ["DELETE FROM parent"],
    "delete, and the key is used again": ["DELETE FROM parent WHERE id = 5", *add_child(5)],
    "move": [move(5, 500)],
    "move all": ["UPDATE parent SET id = id + 1000"],
    "move, and a new row takes the key": [move(5, 500), *add_child(5)],
    "move, and an old row takes the key": [move(5, 500), move(6, 5)],
    "move onto a deleted row": ["DELETE FROM parent WHERE id = 5", move(6, 5)],
    "swap": [move(5, 500), move(6, 5), move(500, 6)],
    "shift": ["UPDATE parent SET id = id + 1 ORDER BY id DESC"],
    "move, then update": [move(5, 500), f"UPDATE t SET v = {point(0.5)} WHERE id = 500"],
    "move, then update another column": [move(5, 500), "UPDATE t SET tag = 77 WHERE id = 500"],
    "move, then delete": [move(5, 500), "DELETE FROM t WHERE id = 500"],
    "move onto a row, then delete": [move(5, 500), move(6, 5), "DELETE FROM t WHERE id = 5"],
    "move, and the key is used and freed": [
        move(5, 500),
        *add_child(5),
        "DELETE FROM t WHERE id = 5",
    ],
}


def check_around_moved_rows(sql):
    for number in (5, 6, 5.5):
        sql.check(distance=f"VEC_DISTANCE(v, {point(number)})", ks=(1, 3))
    return sql.check()
