import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.WindowStore;

/**
 * Reads a case from each line, and prints what Kafka Streams writes for it: key in hexadecimal,
 * value and time. Keys and values are strings, on the topics "a" and "b".
 */
public class Oracle {
    static final ObjectMapper JSON = new ObjectMapper();
    static final ValueJoiner<String, String, String> PAIR = (left, right) -> left + "|" + right;

    static Duration millis(JsonNode test, String name) {
        return Duration.ofMillis(test.get(name).asLong());
    }

    static EmitStrategy emits(JsonNode test) {
        return test.get("final").asBoolean() ? EmitStrategy.onWindowClose() : EmitStrategy.onWindowUpdate();
    }

    static void window(StreamsBuilder builder, JsonNode test) {
        Duration size = millis(test, "size");
        builder.<String, String>stream("a").groupByKey()
            .windowedBy(TimeWindows.ofSizeAndGrace(size, millis(test, "grace")).advanceBy(millis(test, "advance")))
            .emitStrategy(emits(test))
            // With less, Kafka Streams loses final results when time jumps.
            .aggregate(() -> "", (key, value, all) -> all + value,
                Materialized.<String, String, WindowStore<Bytes, byte[]>>with(null, null).withRetention(Duration.ofDays(1)))
            .toStream()
            .to("out", Produced.keySerde(WindowedSerdes.timeWindowedSerdeFrom(String.class, size.toMillis())));
    }

    static void session(StreamsBuilder builder, JsonNode test) {
        builder.<String, String>stream("a").groupByKey()
            .windowedBy(SessionWindows.ofInactivityGapAndGrace(millis(test, "size"), millis(test, "grace")))
            .emitStrategy(emits(test))
            .aggregate(() -> "", (key, value, all) -> all + value, (key, one, other) -> one + other)
            .toStream()
            .to("out", Produced.keySerde(WindowedSerdes.sessionWindowedSerdeFrom(String.class)));
    }

    @SuppressWarnings("deprecation")
    static KStream<String, String> joinStreams(StreamsBuilder builder, JsonNode test) {
        KStream<String, String> left = builder.stream("a");
        KStream<String, String> right = builder.stream("b");
        Duration before = millis(test, "before");
        JoinWindows windows = (test.get("grace").isNull()
            ? JoinWindows.of(before)
            : JoinWindows.ofTimeDifferenceAndGrace(before, millis(test, "grace"))).after(millis(test, "after"));
        return switch (test.get("join").asText()) {
            case "INNER" -> left.join(right, PAIR, windows);
            case "LEFT" -> left.leftJoin(right, PAIR, windows);
            default -> left.outerJoin(right, PAIR, windows);
        };
    }

    static KStream<String, String> unwindowed(StreamsBuilder builder, JsonNode test) {
        String kind = test.get("kind").asText() + " " + test.path("join").asText();
        if (kind.startsWith("streams")) {
            return joinStreams(builder, test);
        }
        if (kind.startsWith("lookup")) {
            KStream<String, String> left = builder.stream("a");
            KTable<String, String> right = builder.table("b");
            return kind.endsWith("INNER") ? left.join(right, PAIR) : left.leftJoin(right, PAIR);
        }
        KTable<String, String> left = builder.table("a", Materialized.as("left"));
        KTable<String, String> right = builder.table("b");
        return (switch (kind) {
            case "tables INNER" -> left.join(right, PAIR);
            case "tables LEFT" -> left.leftJoin(right, PAIR);
            case "tables FULL" -> left.outerJoin(right, PAIR);
            case "foreign INNER" -> left.join(right, (String value) -> value.substring(0, 1), PAIR);
            case "foreign LEFT" -> left.leftJoin(right, (String value) -> value.substring(0, 1), PAIR);
            default -> left.groupBy((key, value) -> KeyValue.pair(value.substring(0, 1), value))
                .count().mapValues(String::valueOf);
        }).toStream();
    }

    static List<List<Object>> run(JsonNode test) throws Exception {
        StreamsBuilder builder = new StreamsBuilder();
        switch (test.get("kind").asText()) {
            case "window" -> window(builder, test);
            case "session" -> session(builder, test);
            default -> unwindowed(builder, test).to("out");
        }
        Properties settings = new Properties();
        settings.put("state.dir", System.getProperty("state"));
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("statestore.cache.max.bytes", 0);
        settings.put("__emit.interval.ms.kstreams.windowed.aggregation__", 0L);
        settings.put("__emit.interval.ms.kstreams.outer.join.spurious.results.fix__", 0L);
        List<List<Object>> written = new ArrayList<>();
        try (TopologyTestDriver driver = new TopologyTestDriver(builder.build(), settings)) {
            for (JsonNode record : test.get("records")) {
                driver.createInputTopic(record.get(0).asText(), new StringSerializer(), new StringSerializer())
                    .pipeInput(record.get(1).textValue(), record.get(2).textValue(), record.get(3).asLong());
            }
            driver.createOutputTopic("out", new ByteArrayDeserializer(), new StringDeserializer())
                .readRecordsToList()
                .forEach(record -> written.add(Arrays.asList(
                    record.key() == null ? null : HexFormat.of().formatHex(record.key()),
                    record.value(), record.timestamp())));
        }
        return written;
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            System.out.println(JSON.writeValueAsString(run(JSON.readTree(line))));
        }
    }
}
