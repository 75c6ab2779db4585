"""Tables with every type and default of MySQL and MariaDB, and changes to make to them."""

from mysql_columns import columns_for, create_statement, insert_statement

DEFAULTS = """
    id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, serial_too BIGINT UNSIGNED NOT NULL DEFAULT 7,
    tiny TINYINT DEFAULT -1, flag BOOLEAN NOT NULL DEFAULT TRUE, whole INTEGER DEFAULT '12',
    money NUMERIC(6,2) NOT NULL DEFAULT 1.5, ratio DOUBLE DEFAULT -2.5, single FLOAT(10) DEFAULT 1,
    wide FLOAT(40), plain REAL, word VARCHAR(9) NOT NULL DEFAULT 'its' COMMENT 'a word',
    letters CHAR(3) DEFAULT '', raw VARBINARY(4) DEFAULT 'ab', fixed BINARY(3) DEFAULT 'abc',
    one BIT DEFAULT b'1', several BIT(10) DEFAULT b'101',
    choice ENUM('x', 'y') NOT NULL DEFAULT 'y',
    choices SET('x', 'y') DEFAULT 'x,y', born YEAR DEFAULT 2001, day DATE DEFAULT '2020-02-03',
    no_day DATE NOT NULL DEFAULT '0000-00-00', maybe_day DATE DEFAULT '0000-00-00',
    clock TIME(3) DEFAULT '01:02:03.5', moment DATETIME DEFAULT '2020-02-03 04:05:06',
    made DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6), total INT DEFAULT (abs(-3)),
    stamp TIMESTAMP NOT NULL DEFAULT '2020-02-03 04:05:06',
    no_stamp TIMESTAMP NOT NULL DEFAULT '0000-00-00 00:00:00',
    changed TIMESTAMP(3) NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3),
    needed TEXT NOT NULL, twice INT AS (whole * 2)"""

# Left out of the comparison. docs/mysql.md lists them.
UNCOMPARED = ("COMPRESSED", "INET", "ucs2", "utf16")


def comparable_columns(database, has_only_clock_times):
    columns = {
        kind: [each for each in values if each[0] != "3.1415927"]
        for kind, values in columns_for(database).items()
        if not any(word in kind for word in UNCOMPARED)
    }
    columns["YEAR"] = columns["YEAR"][:2]
    columns["FLOAT(7,2)"] = [("12.1", None)]
    if "UUID" in columns:
        columns["UUID"] = [("'123e4567-e89b-12d3-a456-426655440001'", None)]
    columns["MEDIUMTEXT"] = [("'m'", "m")]
    if has_only_clock_times:
        for kind in [kind for kind in columns if kind.split("(")[0] == "TIME"]:
            columns[kind] = columns[kind][:1]
    return columns


def first_statements(columns):
    return [
        create_statement("every", columns),
        insert_statement("every", columns, 0),
        f"CREATE TABLE defaults ({DEFAULTS}) COMMENT 'with defaults'",
        "INSERT INTO defaults (needed) VALUES ('a')",
        "CREATE TABLE keyless (a INT, b TEXT)",
        "INSERT INTO keyless VALUES (1, 'a'), (1, 'a')",
        "CREATE TABLE pair (a INT NOT NULL, b CHAR(2) NOT NULL, c INT, UNIQUE (b, a))",
        "INSERT INTO pair VALUES (1, 'a', 1)",
    ]


def later_statements(columns):
    return [
        insert_statement("every", columns, 100),
        "UPDATE every SET c0 = 5 WHERE id = 1",
        "UPDATE every SET id = 200 WHERE id = 2",
        "DELETE FROM every WHERE id = 0",
        "BEGIN",
        "INSERT INTO defaults (needed, tiny, day) VALUES ('b', NULL, '0021-03-04')",
        "UPDATE keyless SET a = 2",
        "DELETE FROM keyless LIMIT 1",
        "UPDATE pair SET b = 'b'",
        "COMMIT",
        "ALTER TABLE pair ADD d BOOL DEFAULT FALSE FIRST, CHANGE c e BIGINT UNSIGNED DEFAULT 1",
        "UPDATE pair SET e = 2",
        "TRUNCATE keyless",
        "CREATE INDEX by_e ON pair (e)",
        create_statement("every_later", columns),
        insert_statement("every_later", columns, 0),
        f"CREATE TABLE defaults_later ({DEFAULTS})",
        "INSERT INTO defaults_later (needed) VALUES ('a')",
        "RENAME TABLE pair TO couple",
        "CREATE TABLE twin LIKE couple",
        "DROP TABLE couple",
        "INSERT INTO twin (a, b) VALUES (9, 'z')",
    ]


TABLES = ["every", "defaults", "keyless", "pair", "every_later", "defaults_later", "twin"]
