"""Seeded tables and transactions, with NULLs, duplicates and extreme values."""

from dataclasses import dataclass

# The first values of each type are the likeliest, so that rows often meet in joins and groups.
VALUES = {
    "int": ["0", "1", "2", "3", "-1", "2147483647", "-2147483648"],
    "bigint": ["1", "2", "0", "5", "9223372036854775807", "-9223372036854775808"],
    "numeric": ["1.00", "2.50", "0.00", "-0.01", "9" * 26 + ".99", "NaN"],
    "float8": ["1", "0.5", "-2.25", "1e300", "5e-324", "Infinity", "NaN"],
    "text": ["a", "b", "", "A", "ab", "é", "a b%", "long " * 70],
    "boolean": ["true", "false"],
    "date": ["2024-02-28", "2024-02-29", "2024-03-01", "0001-01-01", "infinity"],
}
TYPES = ["int", "int", "int", "text", "text", *VALUES]
IDS = 9


def constant(generator, kind):
    values = VALUES[kind]
    value = values[min(generator.randrange(len(values)), generator.randrange(len(values) + 2))]
    return f"'{value}'::{kind}"


@dataclass
class Table:
    name: str
    columns: dict  # From name to type.
    key: list
    required: set

    def definition(self):
        parts = [
            f"{name} {kind}{' NOT NULL' * (name in self.required)}"
            for name, kind in self.columns.items()
        ]
        if self.key:
            parts.append(f"PRIMARY KEY ({', '.join(self.key)})")
        identity = "" if self.key else f"ALTER TABLE {self.name} REPLICA IDENTITY FULL;"
        return f"CREATE TABLE {self.name} ({', '.join(parts)}); {identity}"

    def value(self, generator, column):
        if column == "id":
            return str(generator.randrange(IDS))
        if column not in self.required and generator.random() < 0.2:
            return "NULL"
        return constant(generator, self.columns[column])

    def insertion(self, generator):
        row = f"({', '.join(self.value(generator, column) for column in self.columns)})"
        rows = ", ".join([row] * generator.choice([1, 1, 2]))
        return f"INSERT INTO {self.name} VALUES {rows} ON CONFLICT DO NOTHING;"

    def change(self, generator):
        choice = generator.random()
        chosen = f"id = {generator.randrange(IDS)}"
        if choice < 0.45:
            return self.insertion(generator)
        if choice < 0.65:
            return f"DELETE FROM {self.name} WHERE {chosen};"
        if choice < 0.66:
            return f"TRUNCATE {self.name};"
        if choice < 0.72:
            target = generator.randrange(IDS)
            is_free = f"NOT EXISTS (SELECT FROM {self.name} WHERE id = {target})"
            return f"UPDATE {self.name} SET id = {target} WHERE {chosen} AND {is_free};"
        column = generator.choice([name for name in self.columns if name not in self.key])
        chosen = chosen if choice < 0.95 else "true"
        return f"UPDATE {self.name} SET {column} = {self.value(generator, column)} WHERE {chosen};"


def make_table(generator, name):
    columns = {"id": "int", "k": "int"}
    columns |= {f"x{number}": generator.choice(TYPES) for number in range(generator.randint(1, 4))}
    key = generator.choice([["id"], ["id"], ["id"], ["id", "k"], ["k", "id"], []])
    required = {column for column in columns if generator.random() < 0.2}
    return Table(name, columns, key, required | {"id", *key})


def make_tables(generator):
    return [make_table(generator, f"t{number}") for number in range(generator.randint(2, 4))]


def filling(generator, tables):
    insertions = (
        table.insertion(generator)
        for table in tables
        for _ in range(generator.choice([0, 5, 9, 12, 16]))
    )
    return " ".join([*(table.definition() for table in tables), *insertions])


def transaction(generator, tables):
    length = generator.choice([1, 1, 2, 6])
    return " ".join(generator.choice(tables).change(generator) for _ in range(length))
