import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** Jackson's trees, as ksqlDB reads and writes JSON. */
final class Json {
    static final ObjectMapper MAPPER = new ObjectMapper();
    static final Serde<JsonNode> SERDE = Serdes.serdeFrom((topic, node) -> write(node), (topic, bytes) -> read(bytes));

    static byte[] write(JsonNode node) {
        try {
            return node == null ? null : MAPPER.writeValueAsBytes(node);
        } catch (IOException problem) {
            throw new UncheckedIOException(problem);
        }
    }

    static JsonNode read(byte[] bytes) {
        try {
            JsonNode node = bytes == null ? null : MAPPER.readTree(bytes);
            return node == null || node.isNull() ? null : node;
        } catch (IOException problem) {
            throw new UncheckedIOException(problem);
        }
    }

    static ObjectNode object() {
        return MAPPER.createObjectNode();
    }

    /** Copies the named fields, and returns the target. */
    static ObjectNode copy(JsonNode source, ObjectNode target, String... names) {
        for (String name : names) {
            target.set(name, source.get(name));
        }
        return target;
    }
}
