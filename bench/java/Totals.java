import com.fasterxml.jackson.databind.JsonNode;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.math.BigDecimal;
import java.net.InetSocketAddress;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StoreQueryParameters;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.InvalidStateStoreException;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.QueryableStoreTypes;
import org.apache.kafka.streams.state.ReadOnlyKeyValueStore;

/**
 * The view customer_totals as a Kafka Streams application over Debezium's topics.
 *
 * The arguments are the broker, a directory for state, a port, and the milliseconds between commits.
 * On the port it answers Weir's path for a key, and the path with no key with every row, a line each.
 */
public final class Totals {
    static final Serde<String> KEY = Serdes.String();
    static final String PATH = "/v1/views/customer_totals/";

    static JsonNode add(JsonNode totals, long cents, int sign) {
        return Json.object()
            .put("orders", totals.path("orders").longValue() + sign)
            .put("cents", totals.path("cents").longValue() + sign * cents);
    }

    static KeyValue<String, Long> byCustomer(String id, JsonNode order) {
        long cents = new BigDecimal(order.get("amount").textValue()).movePointRight(2).longValueExact();
        return KeyValue.pair(order.get("customer_id").asText(), cents);
    }

    static JsonNode describe(JsonNode totals, JsonNode customer) {
        return Json.copy(totals, Json.copy(customer, Json.object(), "id", "name"), "orders")
            .put("total", BigDecimal.valueOf(totals.get("cents").longValue(), 2));
    }

    static StreamsBuilder build() {
        StreamsBuilder builder = new StreamsBuilder();
        KTable<String, JsonNode> customers = builder.table("shop.public.customers", Consumed.with(KEY, Json.SERDE));
        builder.table("shop.public.orders", Consumed.with(KEY, Json.SERDE))
            .groupBy(Totals::byCustomer, Grouped.with(KEY, Serdes.Long()))
            .aggregate(() -> (JsonNode) Json.object(), (id, cents, totals) -> add(totals, cents, 1),
                (id, cents, totals) -> add(totals, cents, -1), Materialized.with(KEY, Json.SERDE))
            .filter((id, totals) -> totals.get("orders").longValue() > 0)
            .join(customers, Totals::describe,
                Materialized.<String, JsonNode>as(org.apache.kafka.streams.state.Stores.persistentKeyValueStore("totals"))
                    .withKeySerde(KEY).withValueSerde(Json.SERDE));
        return builder;
    }

    static byte[] read(ReadOnlyKeyValueStore<String, JsonNode> store, String key) throws IOException {
        if (!key.isEmpty()) {
            return Json.write(store.get(key));
        }
        ByteArrayOutputStream lines = new ByteArrayOutputStream();
        try (KeyValueIterator<String, JsonNode> rows = store.all()) {
            while (rows.hasNext()) {
                lines.write(Json.write(rows.next().value));
                lines.write('\n');
            }
        }
        return lines.toByteArray();
    }

    static void answer(KafkaStreams streams, HttpExchange exchange) throws IOException {
        try (exchange) {
            byte[] body = read(streams.store(StoreQueryParameters.fromNameAndType("totals", QueryableStoreTypes.keyValueStore())),
                exchange.getRequestURI().getPath().substring(PATH.length()));
            exchange.sendResponseHeaders(body == null ? 404 : 200, body == null ? -1 : body.length);
            if (body != null) {
                exchange.getResponseBody().write(body);
            }
        } catch (InvalidStateStoreException notReady) {
            exchange.close();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Properties settings = new Properties();
        settings.put("application.id", "totals");
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("state.dir", arguments[1]);
        // A static member need not wait out its session after a restart.
        settings.put("main.consumer.group.instance.id", "only");
        // The caches hold a change back until the next commit, which is 30 seconds by default.
        settings.put("commit.interval.ms", Integer.parseInt(arguments[3]));
        settings.put("statestore.cache.max.bytes", 64 << 20);
        settings.put("topology.optimization", "all");
        settings.put("producer.batch.size", 262144);
        settings.put("producer.linger.ms", 20);
        settings.put("producer.compression.type", "lz4");
        settings.put("consumer.max.poll.records", 2000);
        System.setProperty("sun.net.httpserver.nodelay", "true");
        KafkaStreams streams = new KafkaStreams(build().build(settings), settings);
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[2])), 64);
        server.createContext(PATH, exchange -> answer(streams, exchange));
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.setUncaughtExceptionHandler(Job::halt);
        streams.start();
        server.start();
    }
}
