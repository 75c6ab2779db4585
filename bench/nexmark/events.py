"""Events in Nexmark's proportions: one person and three auctions for each 46 bids."""

from __future__ import annotations

import random
from collections.abc import Iterator

Event = dict[str, int | str]
COLUMNS = {
    "person": "id BIGINT, name VARCHAR, email VARCHAR, city VARCHAR, state VARCHAR",
    "auction": "id BIGINT, item VARCHAR, seller BIGINT, category BIGINT, expires_ms BIGINT",
    "bid": "id BIGINT, auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR",
}
COMMON_COLUMNS = "at_ms BIGINT, extra VARCHAR"
START_MS = 1_800_000_000_000
EVENTS_A_MILLISECOND = 2
ROUND = 50
AUCTIONS_A_ROUND = 3
OPEN_AUCTIONS = 100
ACTIVE_PEOPLE = 1000
STATES = ["AZ", "CA", "ID", "OR", "WA", "WY"]
CITIES = ["Phoenix", "Los Angeles", "Boise", "Portland", "Seattle", "Cheyenne"]
CHANNELS = ["web", "app", "mail", "phone"]


class Site:
    def __init__(self) -> None:
        self.random = random.Random(1)
        self.people = 0
        self.auctions = 0

    def recent(self, newest: int, among: int, hot_share: float) -> int:
        """That share goes to one hot id, which moves on with each hundred."""
        if self.random.random() < hot_share:
            return max(1, newest // 100 * 100)
        return self.random.randint(max(1, newest - among), newest)

    def person(self) -> Event:
        self.people += 1
        return {
            "ID": self.people,
            "NAME": f"Person {self.people}",
            "EMAIL": f"person{self.people}@example.com",
            "CITY": self.random.choice(CITIES),
            "STATE": self.random.choice(STATES),
        }

    def auction(self, at_ms: int) -> Event:
        self.auctions += 1
        return {
            "ID": self.auctions,
            "ITEM": f"Item {self.auctions}",
            "SELLER": self.recent(self.people, ACTIVE_PEOPLE, 0.75),
            "CATEGORY": self.random.randint(10, 14),
            "EXPIRES_MS": at_ms + self.random.randint(1, 2000),
        }

    def bid(self, number: int) -> Event:
        auction = self.recent(self.auctions, OPEN_AUCTIONS, 0.5)
        channel = self.random.choice(CHANNELS)
        return {
            "ID": number,
            "AUCTION": auction,
            "BIDDER": self.recent(self.people, ACTIVE_PEOPLE, 0.75),
            "PRICE": round(100 * 10 ** (6 * self.random.random())),
            "CHANNEL": channel,
            "URL": f"https://example.com/{channel}/{auction % 97}/item?channel_id={number % 1000}",
        }

    def event(self, number: int) -> tuple[str, Event]:
        at_ms = START_MS + number // EVENTS_A_MILLISECOND
        if number % ROUND == 0:
            topic, fields = "person", self.person()
        elif number % ROUND <= AUCTIONS_A_ROUND:
            topic, fields = "auction", self.auction(at_ms)
        else:
            topic, fields = "bid", self.bid(number)
        return topic, fields | {"AT_MS": at_ms, "EXTRA": f"{self.random.getrandbits(96):024x}"}


def generate(count: int, stretch: int = 1) -> Iterator[tuple[str, Event]]:
    """People and auctions go on for `stretch` times as long as the bids."""
    site = Site()
    numbers = range(count * stretch)
    return (site.event(n) for n in numbers if n < count or n % ROUND <= AUCTIONS_A_ROUND)
