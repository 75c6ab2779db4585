import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.Set;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.kstream.*;

/** The stream queries of nexmark/queries.py. */
final class Nexmark {
    static final Serde<Long> ID = Serdes.Long();
    static final Serde<String> KEY = Serdes.String();
    static final String TIME = "AT_MS";
    static final Duration WINDOW = Duration.ofSeconds(10);
    static final Duration GRACE = Duration.ofHours(1);
    static final Set<String> STATES = Set.of("OR", "ID", "CA");

    static long number(JsonNode row, String name) {
        return row.get(name).longValue();
    }

    static KStream<Long, JsonNode> bySeller(KStream<String, JsonNode> auctions) {
        return auctions.selectKey((key, auction) -> number(auction, "SELLER")).repartition(Repartitioned.with(ID, Json.SERDE));
    }

    static KStream<Long, JsonNode> byId(KStream<String, JsonNode> people) {
        return people.selectKey((key, person) -> number(person, "ID")).repartition(Repartitioned.with(ID, Json.SERDE));
    }

    static KStream<Long, JsonNode> localItems(Job job) {
        KStream<Long, JsonNode> people = byId(job.stream("person", KEY, TIME)
            .filter((key, person) -> STATES.contains(person.get("STATE").textValue()))
            .mapValues(person -> Json.copy(person, Json.object(), "ID", "NAME", "CITY", "STATE")));
        KStream<Long, JsonNode> auctions = bySeller(job.stream("auction", KEY, TIME)
            .filter((key, auction) -> number(auction, "CATEGORY") == 10)
            .mapValues(auction -> Json.copy(auction, Json.object(), "ID", "SELLER")));
        return job.watch(auctions).join(job.watch(people),
            (auction, person) -> Json.copy(person, Json.object(), "NAME", "CITY", "STATE").set("AUCTION", auction.get("ID")),
            JoinWindows.ofTimeDifferenceAndGrace(Duration.ofHours(1), GRACE), StreamJoined.with(ID, Json.SERDE, Json.SERDE));
    }

    static KStream<Long, JsonNode> hotItems(Job job) {
        KStream<Long, Long> ranks = job.watch(job.stream("bid", KEY, TIME)
                .map((key, bid) -> KeyValue.pair(number(bid, "AUCTION"), 0L))
                .repartition(Repartitioned.with(ID, ID)))
            .groupByKey(Grouped.with(ID, ID))
            .windowedBy(TimeWindows.ofSizeAndGrace(WINDOW, GRACE).advanceBy(Duration.ofSeconds(2)))
            .count()
            .toStream()
            .map((key, count) -> KeyValue.pair(key.window().start(), count << 32 | key.key()))
            .repartition(Repartitioned.with(ID, ID));
        return job.watch(ranks).groupByKey(Grouped.with(ID, ID)).reduce(Math::max).toStream()
            .mapValues(rank -> Json.object().put("BIDS", rank >> 32).put("AUCTION", rank & 0xffffffffL));
    }

    static KStream<Long, JsonNode> highestBids(Job job) {
        return job.watch(job.stream("bid", KEY, TIME)
                .map((key, bid) -> KeyValue.pair(number(bid, TIME) / WINDOW.toMillis(), number(bid, "PRICE") << 32 | number(bid, "BIDDER")))
                .repartition(Repartitioned.with(ID, ID)))
            .groupByKey(Grouped.with(ID, ID)).reduce(Math::max).toStream()
            .mapValues(rank -> Json.object().put("PRICE", rank >> 32).put("BIDDER", rank & 0xffffffffL));
    }

    static KStream<Long, JsonNode> newSellers(Job job) {
        KStream<Long, JsonNode> people = byId(job.stream("person", KEY, TIME)
            .mapValues(person -> Json.copy(person, Json.object(), "ID", "NAME", TIME)));
        KStream<Long, JsonNode> auctions = bySeller(job.stream("auction", KEY, TIME)
            .mapValues(auction -> Json.copy(auction, Json.object(), "ID", "SELLER", TIME)));
        ValueJoiner<JsonNode, JsonNode, JsonNode> joiner = (person, auction) ->
            number(person, TIME) / WINDOW.toMillis() != number(auction, TIME) / WINDOW.toMillis() ? null
                : Json.copy(person, Json.object(), "NAME").set("AUCTION", auction.get("ID"));
        return job.watch(people)
            .join(job.watch(auctions), joiner, JoinWindows.ofTimeDifferenceAndGrace(WINDOW, GRACE), StreamJoined.with(ID, Json.SERDE, Json.SERDE))
            .filter((id, row) -> row != null);
    }

    static void build(Job job) {
        Produced<String, JsonNode> unkeyed = Produced.with(KEY, Json.SERDE);
        Produced<Long, JsonNode> keyed = Produced.with(ID, Json.SERDE);
        switch (job.name) {
            case "q1" -> job.stream("bid", KEY, TIME)
                .mapValues(bid -> (JsonNode) Json.copy(bid, Json.object(), "AUCTION", "BIDDER", TIME, "EXTRA").put("EUROS", number(bid, "PRICE") * 908 / 1000))
                .to(job.output, unkeyed);
            case "q2" -> job.stream("bid", KEY, TIME)
                .filter((key, bid) -> number(bid, "AUCTION") % 123 == 0)
                .mapValues(bid -> (JsonNode) Json.copy(bid, Json.object(), "AUCTION", "PRICE"))
                .to(job.output, unkeyed);
            case "q3" -> localItems(job).to(job.output, keyed);
            case "q5" -> hotItems(job).to(job.output, keyed);
            case "q7" -> highestBids(job).to(job.output, keyed);
            default -> newSellers(job).to(job.output, keyed);
        }
    }
}
