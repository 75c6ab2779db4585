import com.fasterxml.jackson.databind.JsonNode;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * Runs the benchmarks' queries on Kafka Streams, one after another in one JVM.
 *
 * The arguments are the broker and a directory for state. Each line of input is "run" or "restore",
 * a query's name, its output topic, and how many records its streams hold. It answers each with a
 * line: for a restore from an empty directory, the seconds that this took.
 */
public final class Job {
    static final int QUIET_MS = 2500;

    final String name;
    final String output;
    final StreamsBuilder builder = new StreamsBuilder();
    final CountDownLatch unread;
    volatile long passedMs;

    Job(String[] words) {
        name = words[1];
        output = words[2];
        unread = new CountDownLatch(Integer.parseInt(words[3]));
        if (name.matches("q[0-9]+")) {
            Nexmark.build(this);
        } else {
            Pings.build(this);
        }
    }

    static <K> Consumed<K, JsonNode> consumed(Serde<K> key, String timeField) {
        Consumed<K, JsonNode> consumed = Consumed.with(key, Json.SERDE);
        return timeField == null ? consumed
            : consumed.withTimestampExtractor((record, last) -> ((JsonNode) record.value()).get(timeField).longValue());
    }

    <K> KStream<K, JsonNode> stream(String topic, Serde<K> key, String timeField) {
        return builder.stream(topic, consumed(key, timeField)).peek((unused, value) -> unread.countDown());
    }

    /** For a stream that has been repartitioned: the job goes on until that has been quiet for a while. */
    <K, V> KStream<K, V> watch(KStream<K, V> stream) {
        passedMs = Long.MAX_VALUE - QUIET_MS;
        return stream.peek((key, value) -> passedMs = System.currentTimeMillis());
    }

    KafkaStreams open(String[] arguments) {
        Properties settings = new Properties();
        settings.put("application.id", output);
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("state.dir", arguments[1]);
        // ksqlDB's defaults, and then a larger cache and larger batches than its own.
        settings.put("commit.interval.ms", 2000);
        settings.put("statestore.cache.max.bytes", 64 << 20);
        settings.put("topology.optimization", "all");
        settings.put("producer.batch.size", 262144);
        settings.put("consumer.max.poll.records", 2000);
        settings.put("main.consumer.session.timeout.ms", 6000);
        settings.put("main.consumer.heartbeat.interval.ms", 1000);
        KafkaStreams streams = new KafkaStreams(builder.build(settings), settings);
        streams.setUncaughtExceptionHandler(Job::halt);
        return streams;
    }

    static StreamThreadExceptionResponse halt(Throwable problem) {
        problem.printStackTrace();
        Runtime.getRuntime().halt(1);
        return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
    }

    double run(KafkaStreams streams) throws InterruptedException {
        streams.start();
        unread.await();
        while (passedMs != 0 && System.currentTimeMillis() < passedMs + QUIET_MS) {
            Thread.sleep(100);
        }
        return 0;
    }

    /** From the first partition's first fetch to the last one's end. */
    double restore(KafkaStreams streams) throws InterruptedException {
        AtomicLong start = new AtomicLong();
        AtomicLong end = new AtomicLong();
        CountDownLatch running = new CountDownLatch(1);
        streams.cleanUp();
        streams.setStateListener((state, old) -> {
            if (state == KafkaStreams.State.RUNNING && end.get() != 0) {
                running.countDown();
            }
        });
        streams.setGlobalStateRestoreListener(new StateRestoreListener() {
            public void onRestoreStart(TopicPartition partition, String store, long from, long to) {
                start.compareAndSet(0, System.nanoTime());
            }

            public void onBatchRestored(TopicPartition partition, String store, long offset, long count) {}

            public void onRestoreEnd(TopicPartition partition, String store, long count) {
                end.set(System.nanoTime());
            }
        });
        streams.start();
        running.await();
        return (end.get() - start.get()) / 1e9;
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split(" ");
            Job job = new Job(words);
            double seconds;
            try (KafkaStreams streams = job.open(arguments)) {
                seconds = words[0].equals("run") ? job.run(streams) : job.restore(streams);
            }
            System.out.println(seconds);
        }
    }
}
