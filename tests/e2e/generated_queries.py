"""Seeded queries, each of which has one right answer and raises no error.

A scope is a list of (expression, type). Every numeric has two decimals, so that equal values are
spelt alike, and whatever depends on the order of rows is given a total one.
"""

import itertools

from generated_schema import TYPES, constant

COMPARISONS = ["=", "=", "=", "<>", "<", "<=", ">", ">="]
DIRECTIONS = ["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"]
EDGES = [
    "UNBOUNDED PRECEDING",
    "2 PRECEDING",
    "1 PRECEDING",
    "CURRENT ROW",
    "1 FOLLOWING",
    "3 FOLLOWING",
    "UNBOUNDED FOLLOWING",
]
# Each hole names the type of an expression.
FUNCTIONS = {
    "int": ["(({int}::bigint + {int}) % 5)::int", "length({text})", "({int} / 2)"],
    "bigint": ["({int}::bigint * {int})", "({bigint} % 3)", "({int}::bigint - 1)"],
    "numeric": ["({numeric} + {numeric})", "round({numeric} * {int}, 2)", "({bigint} + 0.00)"],
    "float8": ["{int}::float8", "floor({float8})"],
    "text": ["left({text} || {text}, 3)", "upper({text})", "{int}::text", "concat({text}, {int})"],
    "boolean": ["({text} LIKE 'a%')", "({int} BETWEEN {int} AND 2)", "({int} IN (1, 2, {int}))"],
    "date": ["({date} + 1)"],
}


class QueryGenerator:
    def __init__(self, generator, tables):
        self.random = generator
        self.choose = generator.choice
        self.relations = [(table.name, list(table.columns.items())) for table in tables]
        self.aliases = itertools.count()

    def chance(self, probability):
        return self.random.random() < probability

    def types(self, most):
        return [self.choose(TYPES) for _ in range(self.random.randint(1, most))]

    def statement(self):
        return self.query(self.types(4), [], self.choose([1, 1, 2, 2, 3]))

    # Expressions. `depth` is how deep subqueries may still go.

    def column(self, scope, kind):
        found = [text for text, its_kind in scope if its_kind == kind]
        return self.choose(found) if found else None

    def expression(self, scope, kind, depth, size=2):
        choice = self.random.random()
        if depth and choice < 0.12:
            return self.scalar_subquery(scope, kind, depth - 1)
        if size and choice > 0.7:
            return self.compound(scope, kind, depth, size - 1)
        if (column := self.column(scope, kind)) and self.chance(0.92):
            return column
        return f"NULL::{kind}" if self.chance(0.1) else constant(self.random, kind)

    def compound(self, scope, kind, depth, size):
        def part(its_kind=kind):
            return self.expression(scope, its_kind, depth, size)

        choice = self.random.random()
        if kind == "boolean" and choice < 0.7:
            return self.condition(scope, depth, size)
        if choice < 0.15:
            return f"CASE WHEN {self.condition(scope, depth, size)} THEN {part()} ELSE {part()} END"
        if choice < 0.4:
            return f"{self.choose(['coalesce', 'nullif', 'greatest'])}({part()}, {part()})"
        pieces = self.choose(FUNCTIONS[kind]).replace("}", "{").split("{")
        filled = (f"({part(piece)})" if i % 2 else piece for i, piece in enumerate(pieces))
        return f"({''.join(filled)})"

    def condition(self, scope, depth, size=2):
        choice = self.random.random()
        left, kind = self.choose(scope) if scope else ("1", "int")
        if depth and choice < 0.35:
            return self.subquery_condition(scope, left, kind, depth - 1)
        if size and choice > 0.75:
            first, second = (self.condition(scope, depth, size - 1) for _ in range(2))
            return f"({self.choose(['', 'NOT '])}{first} {self.choose(['AND', 'OR'])} {second})"
        if self.chance(0.15):
            return f"({left} IS {self.choose(['', 'NOT '])}NULL)"
        operator = self.choose([*COMPARISONS, "IS DISTINCT FROM", "IS NOT DISTINCT FROM"])
        return f"({left} {operator} {self.expression(scope, kind, depth, size)})"

    def subquery_condition(self, scope, left, kind, depth):
        negation = self.choose(["", "NOT "])
        choice = self.random.random()
        if choice < 0.35:
            return f"({negation}EXISTS ({self.query(self.types(1), scope, depth)}))"
        if choice < 0.6:
            return f"({left} {negation}IN ({self.query([kind], scope, depth)}))"
        if choice < 0.67 and scope:
            other, other_kind = self.choose(scope)
            inner = self.query([kind, other_kind], scope, depth)
            return f"(({left}, {other}) {negation}IN ({inner}))"
        if choice < 0.8:
            operator = f"{self.choose(COMPARISONS)} {self.choose(['ANY', 'ALL'])}"
            return f"({left} {operator} ({self.query([kind], scope, depth)}))"
        return f"({left} {self.choose(COMPARISONS)} {self.scalar_subquery(scope, kind, depth)})"

    def scalar_subquery(self, outer, kind, depth):
        source, own = self.rows(outer, depth)
        if self.chance(0.7):
            return f"(SELECT {self.aggregate(own, kind)} {source})"
        value = self.expression(own + outer, kind, 0)
        return f"(SELECT {value} {source} ORDER BY 1{self.choose(DIRECTIONS)} LIMIT 1)"

    def aggregate(self, own, kind, over=""):
        def call(name, its_kind):
            distinct = "DISTINCT " if not over and self.chance(0.2) else ""
            kept = f" FILTER (WHERE {self.condition(own, 0, 0)})" if self.chance(0.15) else ""
            argument = self.expression(own, its_kind, 0, 1)
            return f"{name}({distinct}{argument}){kept}{over}"

        choice = self.random.random()
        if kind in ("int", "bigint") and choice < 0.3:
            return f"(count(*){over})::{kind}"
        if kind in ("int", "bigint") and choice < 0.5:
            return f"({call('count', self.choose(TYPES))})::{kind}"
        if kind == "bigint" and choice < 0.8:
            return call("sum", "int")
        if kind == "numeric" and choice < 0.7:
            name = self.choose(["sum", "sum", "avg", "var_pop"])
            return f"round({call(name, self.choose(['numeric', 'int', 'bigint']))}, 2)"
        if kind == "boolean":
            return call(self.choose(["bool_and", "bool_or"]), kind)
        if not over and choice > 0.8:
            return self.ordered_aggregate(own, kind)
        return call(self.choose(["min", "max"]), kind)

    def ordered_aggregate(self, own, kind):
        value = self.expression(own, kind, 0, 1)
        order = f"ORDER BY {value}{self.choose(DIRECTIONS)}"
        if kind == "text" and self.chance(0.7):
            return f"left(string_agg({value}, ',' {order}), 500)"
        if self.chance(0.5):
            return f"(array_agg({value} {order}))[2]"
        return f"percentile_disc({self.choose([0, 0.3, 0.5, 1])}) WITHIN GROUP ({order})"

    def order(self, scope, is_total):
        columns = [text for text, _ in scope]
        count = len(columns) if is_total else min(len(columns), self.choose([1, 1, 2]))
        chosen = self.random.sample(columns, count)
        return "ORDER BY " + ", ".join(column + self.choose(DIRECTIONS) for column in chosen)

    def frame(self, own):
        """An order and a frame. With ROWS the order is total."""
        start = self.random.randrange(len(EDGES) - 1)
        edges = f"BETWEEN {EDGES[start]} AND {self.choose(EDGES[max(start, 1) :])}"
        choice = self.random.random()
        if choice < 0.4:
            return f"{self.order(own, True)} ROWS {edges}"
        if choice < 0.55:
            return f"{self.order(own, False)} GROUPS {edges}"
        if choice < 0.7 and (column := self.column(own, "int")):
            return f"ORDER BY {column}{self.choose(DIRECTIONS)} RANGE {edges}"
        return self.order(own, False) if choice < 0.9 else ""

    def window(self, own, kind):
        partition = f"PARTITION BY {self.choose(own)[0]} " if self.chance(0.6) else ""
        choice = self.random.random()
        if kind in ("int", "bigint") and choice < 0.5:
            name = self.choose(["row_number()", "rank()", "dense_rank()", "ntile(3)"])
            return f"({name} OVER ({partition}{self.order(own, 'rank' not in name)}))::{kind}"
        if kind == "float8" and choice < 0.5:
            name = self.choose(["percent_rank", "cume_dist"])
            return f"{name}() OVER ({partition}{self.order(own, False)})"
        if choice < 0.75:
            return self.aggregate(own, kind, f" OVER ({partition}{self.frame(own)})")
        value = self.expression(own, kind, 0, 1)
        calls = ["lag({})", "lead({}, 2)", "lag({0}, 1, {0})", "first_value({})", "last_value({})"]
        call = self.choose([*calls, "nth_value({}, 2)"]).format(value)
        frame = self.choose(["", f" ROWS BETWEEN {self.choose(EDGES[:4])} AND 1 FOLLOWING"])
        return f"{call} OVER ({partition}{self.order(own, True)}{frame})"

    # Relations. Each returns its text and the scope that it adds.

    def relation(self, outer, left, depth):
        alias = f"r{next(self.aliases)}"
        if depth and self.chance(0.35):
            types = self.types(3)
            is_lateral = left and self.chance(0.5)
            inner = self.query(types, outer + left if is_lateral else outer, depth - 1)
            text = f"{'LATERAL ' if is_lateral else ''}({inner})"
            columns = [(f"c{number}", kind) for number, kind in enumerate(types)]
        elif self.chance(0.04):
            kind = self.choose(TYPES)
            first, second = (constant(self.random, kind) for _ in range(2))
            text = self.choose([f"(VALUES ({first}), ({second}))", f"unnest(ARRAY[{first}, NULL])"])
            return f"{text} {alias} (c0)", [(f"{alias}.c0", kind)]
        else:
            text, columns = self.choose(self.relations)
        return f"{text} {alias}", [(f"{alias}.{name}", kind) for name, kind in columns]

    def equality(self, left, right):
        pairs = [(a, b) for a, a_kind in left for b, b_kind in right if a_kind == b_kind]
        return " = ".join(self.choose(pairs)) if pairs else None

    def join(self, text, own, outer, depth):
        kind = self.choose(["", "", "", "LEFT", "LEFT", "RIGHT", "FULL"])
        right_text, right = self.relation(outer, own if kind in ("", "LEFT") else [], depth)
        equality = self.equality(own, right)
        conditions = [equality] if equality and (kind == "FULL" or self.chance(0.85)) else []
        if kind == "FULL" and not conditions:
            conditions = ["true"]
        elif not conditions or self.chance(0.3):
            nested = depth if kind != "FULL" and self.chance(0.3) else 0
            conditions.append(self.condition(own + right + outer, nested, 1))
        return f"{text} {kind} JOIN {right_text} ON {' AND '.join(conditions)}", own + right

    def rows(self, outer, depth):
        """FROM and WHERE."""
        text, own = self.relation(outer, [], depth)
        for _ in range(self.choose([0, 0, 0, 1] if outer else [0, 0, 1, 1, 2])):
            text, own = self.join(text, own, outer, depth)
        conditions = [self.equality(own, outer)] if outer and self.chance(0.6) else []
        if self.chance(0.55):
            conditions.append(self.condition(own + outer, depth))
        where = " AND ".join(filter(None, conditions))
        return f"FROM {text}{where and ' WHERE '}{where}", own

    def grouped(self, types, own, outer, depth):
        """The select list, and what follows WHERE."""
        keys = self.random.sample(own, min(len(own), self.choose([0, 1, 1, 2])))
        calls = [(self.aggregate(own, kind), kind) for kind in types]
        items = [
            self.expression(keys + outer, kind, depth)
            if number and self.chance(0.3)
            else self.expression([calls[number], *keys], kind, 0, 1)
            for number, kind in enumerate(types)
        ]
        grouping = ", ".join(text for text, _ in keys)
        if grouping and self.chance(0.1):
            grouping = f"{self.choose(['ROLLUP', 'CUBE'])} ({grouping})"
        having = f" HAVING {self.condition(calls + keys, 0, 1)}" if self.chance(0.3) else ""
        return items, f" GROUP BY {grouping or '()'}{having}"

    def select(self, types, outer, depth):
        source, own = self.rows(outer, depth)
        choice = self.random.random()
        if choice < 0.3:
            items, grouping = self.grouped(types, own, outer, depth)
            source += grouping
        else:
            items = [self.expression(own + outer, kind, depth) for kind in types]
        if choice > 0.8:
            place = self.random.randrange(len(types))
            items[place] = self.window(own, types[place])
        named = ", ".join(f"{item} AS c{number}" for number, item in enumerate(items))
        return f"{named} {source}"

    def with_query(self, types, outer, depth):
        name = f"w{next(self.aliases)}"
        its_types = self.types(3)
        definition = self.query(its_types, outer, depth - 1)
        columns = [(f"c{number}", kind) for number, kind in enumerate(its_types)]
        self.relations += [(name, columns)] * 3
        body = self.query(types, outer, depth - 1)
        del self.relations[-3:]
        return f"WITH {name} AS ({definition}) SELECT * FROM ({body}) r{next(self.aliases)}"

    def query(self, types, outer, depth):
        choice = self.random.random()
        order = ", ".join(f"c{number}{self.choose(DIRECTIONS)}" for number in range(len(types)))
        if depth and choice < 0.07:
            return self.with_query(types, outer, depth)
        if depth and choice < 0.2:
            left, right = (self.query(types, outer, depth - 1) for _ in range(2))
            operator = self.choose(["UNION", "UNION", "INTERSECT", "EXCEPT"])
            text = f"({left}) {operator}{self.choose(['', ' ALL'])} ({right})"
        elif choice > 0.95:
            return f"SELECT DISTINCT ON (c0) {self.select(types, outer, depth)} ORDER BY {order}"
        else:
            text = f"SELECT {'DISTINCT ' * (choice > 0.85)}{self.select(types, outer, depth)}"
        if self.chance(0.8):
            return text
        count = self.random.randrange(5)
        limits = [f"LIMIT {count}", f"LIMIT {count} OFFSET 2", f"OFFSET {count}"]
        if self.chance(0.2):
            return f"{text} ORDER BY c0 FETCH FIRST {count} ROWS WITH TIES"
        return f"{text} ORDER BY {order} {self.choose(limits)}"
