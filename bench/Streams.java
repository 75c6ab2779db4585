import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;

/**
 * The benchmark's three queries on Kafka Streams, with Jackson's trees, as ksqlDB reads JSON.
 *
 * The arguments are the broker and a directory for state. Each line of input is a job, its
 * stream, table and output topics, and the number of records. It prints a line when they are done.
 */
public class Streams {
    static final ObjectMapper JSON = new ObjectMapper();
    static final Serde<String> KEY = Serdes.String();
    static final Serde<JsonNode> VALUE = Serdes.serdeFrom(
        (topic, node) -> {
            try {
                return node == null ? null : JSON.writeValueAsBytes(node);
            } catch (IOException problem) {
                throw new UncheckedIOException(problem);
            }
        },
        (topic, bytes) -> {
            try {
                return bytes == null ? null : JSON.readTree(bytes);
            } catch (IOException problem) {
                throw new UncheckedIOException(problem);
            }
        });

    static double distance(JsonNode ping) {
        double latitude = ping.get("LATITUDE").doubleValue();
        double north = Math.sin(Math.toRadians(37.4133 - latitude) / 2);
        double east = Math.sin(Math.toRadians(-122.1162 - ping.get("LONGITUDE").doubleValue()) / 2);
        double square = north * north + east * east * Math.cos(Math.toRadians(latitude)) * Math.cos(Math.toRadians(37.4133));
        return 2 * 6371 * Math.asin(Math.sqrt(square));
    }

    static JsonNode describe(JsonNode ping, JsonNode profile) {
        ObjectNode row = JSON.createObjectNode();
        row.set("LATITUDE", ping.get("LATITUDE"));
        row.set("LONGITUDE", ping.get("LONGITUDE"));
        return row.set("NAME", profile.get("NAME"));
    }

    static void build(StreamsBuilder builder, String[] job, CountDownLatch left) {
        Consumed<String, JsonNode> consumed = Consumed.with(KEY, VALUE);
        if (job[0].equals("count")) {
            consumed = consumed.withTimestampExtractor((record, last) -> ((JsonNode) record.value()).get("AT_MS").longValue());
        }
        KStream<String, JsonNode> pings = builder.stream(job[1], consumed).peek((key, ping) -> left.countDown());
        Duration hour = Duration.ofHours(1);
        switch (job[0]) {
            case "filter" -> pings.filter((key, ping) -> ping.get("LATITUDE").doubleValue() > 37.41)
                .to(job[3], Produced.with(KEY, VALUE));
            case "join" -> pings.join(builder.table(job[2], Consumed.with(KEY, VALUE)), Streams::describe)
                .to(job[3], Produced.with(KEY, VALUE));
            default -> pings.filter((key, ping) -> distance(ping) <= 5)
                .groupByKey()
                .windowedBy(TimeWindows.ofSizeAndGrace(hour, Duration.ofHours(23)))
                .count()
                .toStream()
                .mapValues(count -> (JsonNode) JSON.createObjectNode().put("PINGS", count))
                .to(job[3], Produced.with(WindowedSerdes.timeWindowedSerdeFrom(String.class, hour.toMillis()), VALUE));
        }
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            String[] job = line.split(" ");
            CountDownLatch left = new CountDownLatch(Integer.parseInt(job[4]));
            StreamsBuilder builder = new StreamsBuilder();
            Properties settings = new Properties();
            build(builder, job, left);
            settings.put("application.id", job[3]);
            settings.put("bootstrap.servers", arguments[0]);
            settings.put("state.dir", arguments[1]);
            // ksqlDB's defaults, and then larger batches than its own.
            settings.put("commit.interval.ms", 2000);
            settings.put("statestore.cache.max.bytes", 10_000_000);
            settings.put("topology.optimization", "all");
            settings.put("producer.batch.size", 262144);
            settings.put("consumer.max.poll.records", 2000);
            try (KafkaStreams streams = new KafkaStreams(builder.build(), settings)) {
                streams.start();
                left.await();
            }
            System.out.println("done");
        }
    }
}
