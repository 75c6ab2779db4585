"""The queries. Those in ksqlDB's dialect have their twins in java/Nexmark.java."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class StreamQuery:
    """Each step is a kind, a name and a definition. The last makes the result."""

    inputs: list[str]
    steps: list[tuple[str, str, str]]


# ksqlDB has no aggregate that picks a row, so a rank holds a figure above the id that has it.
HIGH = 2**32
STREAM_QUERIES = {
    "q1": StreamQuery(
        ["bid"],
        [
            (
                "STREAM",
                "result",
                "AS SELECT auction, bidder, at_ms, extra, price * 908 / 1000 AS euros FROM bid",
            )
        ],
    ),
    "q2": StreamQuery(
        ["bid"], [("STREAM", "result", "AS SELECT auction, price FROM bid WHERE auction % 123 = 0")]
    ),
    "q3": StreamQuery(
        ["person", "auction"],
        [
            (
                "STREAM",
                "result",
                """AS SELECT a.seller, p.name, p.city, p.state, a.id AS auction
                FROM auction a JOIN person p WITHIN 1 HOUR GRACE PERIOD 1 HOUR ON a.seller = p.id
                WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')""",
            )
        ],
    ),
    "q5": StreamQuery(
        ["bid"],
        [
            (
                "TABLE",
                "counts",
                f"""AS SELECT auction, WINDOWSTART AS opens, COUNT(*) * {HIGH} + auction AS rank
                FROM bid
                WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 2 SECONDS, GRACE PERIOD 1 HOUR)
                GROUP BY auction""",
            ),
            ("STREAM", "ranks", "(opens BIGINT, rank BIGINT)"),
            (
                "TABLE",
                "result",
                f"""AS SELECT opens, MAX(rank) / {HIGH} AS bids, MAX(rank) % {HIGH} AS auction
                FROM ranks GROUP BY opens""",
            ),
        ],
    ),
    "q7": StreamQuery(
        ["bid"],
        [
            (
                "TABLE",
                "result",
                f"""AS SELECT at_ms / 10000 AS period,
                    MAX(price * {HIGH} + bidder) / {HIGH} AS price,
                    MAX(price * {HIGH} + bidder) % {HIGH} AS bidder
                FROM bid GROUP BY at_ms / 10000""",
            )
        ],
    ),
    "q8": StreamQuery(
        ["person", "auction"],
        [
            (
                "STREAM",
                "result",
                """AS SELECT p.id, p.name, a.id AS auction
                FROM person p JOIN auction a WITHIN 10 SECONDS GRACE PERIOD 1 HOUR
                    ON p.id = a.seller
                WHERE p.at_ms / 10000 = a.at_ms / 10000""",
            )
        ],
    ),
}

TIMELY_BIDS = (
    "auction a JOIN bid b ON a.id = b.auction AND b.at_ms BETWEEN a.at_ms AND a.expires_ms"
)
PRICE_BANDS = """count(*) AS bids, count(*) FILTER (WHERE price < 10000) AS low,
    count(*) FILTER (WHERE price >= 1000000) AS high"""
DISTINCTS = "count(DISTINCT bidder) AS bidders, count(DISTINCT auction) AS auctions"
DAY = "at_ms / 86400000"
# Each is a materialized view's query and key. q10 writes files, and q12 counts by the wall clock.
VIEW_QUERIES = {
    "q4": (
        f"""SELECT category, avg(final) AS mean FROM (
            SELECT a.category, max(b.price) AS final FROM {TIMELY_BIDS} GROUP BY a.id, a.category) f
        GROUP BY category""",
        "category",
    ),
    "q6": (
        f"""SELECT id, seller, avg(final) OVER (PARTITION BY seller ORDER BY expires_ms, id
            ROWS BETWEEN 9 PRECEDING AND CURRENT ROW) AS mean
        FROM (SELECT a.id, a.seller, a.expires_ms, max(b.price) AS final FROM {TIMELY_BIDS}
            GROUP BY a.id, a.seller, a.expires_ms) f""",
        "id",
    ),
    "q9": (
        f"""SELECT id, item, bidder, price FROM (
            SELECT a.id, a.item, b.bidder, b.price,
                row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.id) AS place
            FROM {TIMELY_BIDS}) r WHERE place = 1""",
        "id",
    ),
    "q11": (
        """SELECT id, bidder, at_ms FROM (
            SELECT id, bidder, at_ms, lag(at_ms) OVER (PARTITION BY bidder ORDER BY id) AS earlier
            FROM bid) b WHERE earlier IS NULL OR at_ms - earlier > 10000""",
        "id",
    ),
    "q13": (
        "SELECT b.id, b.price, p.city FROM bid b JOIN person p ON b.auction % 1000 = p.id",
        "id",
    ),
    "q14": (
        """SELECT id, 0.908 * price AS euros,
            CASE WHEN at_ms / 3600000 % 24 BETWEEN 8 AND 18 THEN 'day' ELSE 'night' END AS shift,
            length(extra) - length(replace(extra, 'c', '')) AS letters
        FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000""",
        "id",
    ),
    "q15": (f"SELECT {DAY} AS day, {PRICE_BANDS}, {DISTINCTS} FROM bid GROUP BY 1", "day"),
    "q16": (
        f"SELECT channel, {DAY} AS day, {PRICE_BANDS}, {DISTINCTS} FROM bid GROUP BY 1, 2",
        "channel, day",
    ),
    "q17": (
        f"""SELECT auction, {DAY} AS day, {PRICE_BANDS}, min(price) AS least, max(price) AS most,
            avg(price) AS mean, sum(price) AS total FROM bid GROUP BY 1, 2""",
        "auction, day",
    ),
    "q18": (
        """SELECT bidder, auction, price FROM (SELECT bidder, auction, price,
            row_number() OVER (PARTITION BY bidder, auction ORDER BY id DESC) AS place FROM bid) r
        WHERE place = 1""",
        "bidder, auction",
    ),
    "q19": (
        """SELECT id, auction, price FROM (SELECT id, auction, price,
            row_number() OVER (PARTITION BY auction ORDER BY price DESC, id) AS place FROM bid) r
        WHERE place <= 10""",
        "id",
    ),
    "q20": (
        """SELECT b.id, b.price, a.item, a.seller FROM bid b JOIN auction a ON b.auction = a.id
        WHERE a.category = 10""",
        "id",
    ),
    "q21": (
        """SELECT id, CASE lower(channel) WHEN 'web' THEN '0' WHEN 'app' THEN '1'
            ELSE substring(url FROM 'channel_id=([^&]*)') END AS channel_id FROM bid""",
        "id",
    ),
    "q22": (
        "SELECT id, split_part(url, '/', 4) AS first, split_part(url, '/', 5) AS second FROM bid",
        "id",
    ),
}
