import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.kstream.*;

/** The queries of streams.py and scaling.py. */
final class Pings {
    static final Serde<String> KEY = Serdes.String();

    static double distance(JsonNode ping) {
        double latitude = ping.get("LATITUDE").doubleValue();
        double north = Math.sin(Math.toRadians(37.4133 - latitude) / 2);
        double east = Math.sin(Math.toRadians(-122.1162 - ping.get("LONGITUDE").doubleValue()) / 2);
        double square = north * north + east * east * Math.cos(Math.toRadians(latitude)) * Math.cos(Math.toRadians(37.4133));
        return 2 * 6371 * Math.asin(Math.sqrt(square));
    }

    static JsonNode describe(JsonNode ping, JsonNode profile) {
        return Json.copy(profile, Json.copy(ping, Json.object(), "LATITUDE", "LONGITUDE"), "NAME");
    }

    static void build(Job job) {
        Produced<String, JsonNode> produced = Produced.with(KEY, Json.SERDE);
        Duration hour = Duration.ofHours(1);
        switch (job.name) {
            case "filter" -> job.stream("pings", KEY, null)
                .filter((key, ping) -> ping.get("LATITUDE").doubleValue() > 37.41)
                .to(job.output, produced);
            case "join" -> job.stream("pings", KEY, null)
                .join(job.builder.table("profiles", Consumed.with(KEY, Json.SERDE)), Pings::describe)
                .to(job.output, produced);
            case "tally" -> job.stream("words", KEY, null)
                .groupByKey()
                .count()
                .toStream()
                .mapValues(count -> (JsonNode) Json.object().put("N", count))
                .to(job.output, produced);
            default -> job.stream("pings", KEY, "AT_MS")
                .filter((key, ping) -> distance(ping) <= 5)
                .groupByKey()
                .windowedBy(TimeWindows.ofSizeAndGrace(hour, Duration.ofHours(23)))
                .count()
                .toStream()
                .mapValues(count -> (JsonNode) Json.object().put("PINGS", count))
                .to(job.output, Produced.with(WindowedSerdes.timeWindowedSerdeFrom(String.class, hour.toMillis()), Json.SERDE));
        }
    }
}
