"""A column of every type, with values at its edges, each as a literal and as a view shows it."""

from decimal import Decimal

LONG = "x" * 70_000
DIGITS = "12345678901234567890123456789012345.123456789012345678901234567890"


def same(*values):
    return [(repr(value), value) for value in values]


def decimals(*texts):
    return [(text, Decimal(text)) for text in texts]


def stamps(suffix, *texts):
    return [(f"'{text}'", text.replace(" ", "T") + suffix) for text in texts]


def binary(*digits):
    return [(f"x'{text}'", "\\x" + text) for text in digits]


POINT = "e61000000101000000000000000000f03f000000000000f03f"
LINE = "0000000001020000000200000000000000000000000000000000000000000000000000f03f0000000000000040"
MEMBERS = ", ".join(f"'m{number}'" for number in range(64))
LABELS = ", ".join(f"'l{number}'" for number in range(300))

COMMON = {
    "TINYINT": same(-128, 127, 0),
    "TINYINT UNSIGNED": same(255, 128),
    "BOOLEAN": same(0, 1, 2),
    "SMALLINT": same(-32768, 32767),
    "SMALLINT UNSIGNED": same(65535),
    "MEDIUMINT": same(-8388608, 8388607, -1),
    "MEDIUMINT UNSIGNED": same(16777215),
    "INT": same(-2147483648, 2147483647),
    "INT UNSIGNED": same(4294967295),
    "INT(8) ZEROFILL": same(12),
    "BIGINT": same(-(2**63), 2**63 - 1),
    "BIGINT UNSIGNED": same(1, 2**64 - 1, 2**63),
    "FLOAT": decimals("1.5", "-0.25", "3.1415927", "1e-30"),
    "FLOAT(7,2)": decimals("12.25"),
    "DOUBLE": decimals("0.1", "1.7976931348623157e308", "-2.5e-300"),
    "DECIMAL(10,2)": decimals("0.00", "-0.05", "99999999.99", "-12345678.90"),
    "DECIMAL(65,30)": decimals(DIGITS, "-" + DIGITS, "0.000000000000000000000000000001"),
    "DECIMAL(9,9)": decimals("0.000000001", "-0.999999999"),
    "DECIMAL": same(1000000000, -7),
    "BIT(1)": [("1", True), ("0", False)],
    "BIT(9)": same(511, 256, 1, 0),
    "BIT(64)": same(2**64 - 1, 5),
    "YEAR": same(1901, 2155, 0),
    "DATE": same("2024-02-29", "1000-01-01", "9999-12-31") + [("'0000-00-00'", "-infinity")],
    "TIME": same("00:00:00", "23:59:59", "838:59:59", "-838:59:59"),
    "TIME(1)": same("01:02:03.5", "-00:00:00.1"),
    "TIME(4)": same("01:02:03.1234", "-10:00:00.0001"),
    "TIME(6)": same("01:02:03.123456", "-838:59:58.999999"),
    "DATETIME": stamps("", "1000-01-01 00:00:00", "9999-12-31 23:59:59")
    + [("'0000-00-00 00:00:00'", "-infinity")],
    "DATETIME(3)": stamps("", "2024-01-05 10:00:00.123", "1969-12-31 23:59:59.9"),
    "DATETIME(6)": stamps("", "2024-01-05 10:00:00.000001"),
    "TIMESTAMP NULL": stamps("+00:00", "1970-01-01 00:00:01", "2038-01-19 03:14:07")
    + [("'0000-00-00 00:00:00'", "-infinity")],
    "TIMESTAMP(5) NULL": stamps("+00:00", "2024-01-05 10:00:00.12345", "2024-01-05 10:00:00.5"),
    "CHAR(5)": [("'ab '", "ab"), *same("", "é😀")],
    "CHAR(200)": same("é" * 200),
    "VARCHAR(10)": same("a ", "", 'q"é😀\n'),
    "VARCHAR(1000)": same("y" * 1000),
    "VARCHAR(10) CHARSET latin1": same("€é"),
    "CHAR(10) CHARSET ucs2": same("aЖ"),
    "VARCHAR(10) CHARSET utf16": same("a😀"),
    "VARCHAR(10) CHARSET gbk": same("中文"),
    "TEXT CHARSET cp1251": same("Привет"),
    "TINYTEXT": same("t"),
    "MEDIUMTEXT": same(LONG),
    "LONGTEXT": same("l"),
    "ENUM('a', 'it''s', 'b,c', 'é')": [("'it''s'", "it's"), *same("é", "b,c"), ("'none'", "")],
    f"ENUM({LABELS})": same("l299"),
    "SET('a', 'b', 'c')": same("a,c", "", "b"),
    f"SET({MEMBERS})": same("m0,m63"),
    "BINARY(4)": binary("01020304", "ff000000", "00000000"),
    "VARBINARY(10)": binary("00ff00", ""),
    "TINYBLOB": binary("80"),
    "BLOB": binary("ab" * 300),
    "LONGBLOB": binary("00"),
    "POINT": [("ST_GeomFromText('POINT(1 1)', 4326)", "\\x" + POINT)],
    "GEOMETRY": [("ST_GeomFromText('LINESTRING(0 0, 1 2)')", "\\x" + LINE)],
}

MARIADB = {
    "JSON": same('{"b": 1,  "a": [1.0]}'),
    "UUID": same("123e4567-e89b-12d3-a456-426655440000", "a1b2c3d4-e5f6-4a7b-8c9d-000000000000"),
    "INET4": same("10.0.0.0", "255.1.2.3"),
    "INET6": same("2001:db8::", "::ffff:1.2.3.4", "1::3:4:5:6:7:8", "::1"),
    "TEXT COMPRESSED": same("z" * 5000, "short", ""),
    "VARCHAR(500) COMPRESSED": same("z" * 500),
}

MYSQL = {
    "JSON": [
        (
            """'{"b": [1, true, null], "aa": {"c": "é"}}'""",
            {"b": [1, True, None], "aa": {"c": "é"}},
        ),
        ("'[70000, -5000000000, 1.5]'", [70000, -5000000000, Decimal("1.5")]),
    ],
    "VECTOR(2)": [("STRING_TO_VECTOR('[1, 2]')", "\\x0000803f00000040")],
}


def columns_for(database):
    return COMMON | (MARIADB if database.is_mariadb else MYSQL)


def create_statement(table, columns):
    listed = ", ".join(f"c{number} {kind}" for number, kind in enumerate(columns))
    return f"CREATE TABLE {table} (id INT PRIMARY KEY, {listed})"


def sample_rows(columns):
    """Rows of (literal, shown) that use every value, and a last one of NULLs."""
    count = max(len(values) for values in columns.values())
    rows = [[values[row % len(values)] for values in columns.values()] for row in range(count)]
    return [*rows, [("NULL", None)] * len(columns)]


def insert_statement(table, columns, first_id):
    rows = [
        f"({first_id + number}, {', '.join(literal for literal, _ in row)})"
        for number, row in enumerate(sample_rows(columns))
    ]
    return f"INSERT INTO {table} VALUES {', '.join(rows)}"
