// Runs cases through Kafka Connect's own classes. test_records.py describes the formats.

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

@SuppressWarnings({"rawtypes", "unchecked"})
public class Oracle {
    static final ObjectMapper JSON = new ObjectMapper();
    static final HexFormat HEX = HexFormat.of();

    static Schema schema(JsonNode node) {
        if (node == null || node.isNull()) {
            return null;
        }
        Schema.Type type = Schema.Type.valueOf(node.get("type").asText());
        Map<String, String> parameters = new LinkedHashMap<>();
        List<Field> fields = new ArrayList<>();
        for (JsonNode pair : node.get("parameters")) {
            parameters.put(pair.get(0).asText(), pair.get(1).asText());
        }
        for (JsonNode pair : node.get("fields")) {
            fields.add(new Field(pair.get(0).asText(), fields.size(), schema(pair.get(1))));
        }
        java.util.function.Function<Object, Schema> withDefault = value -> new ConnectSchema(
            type, node.get("optional").asBoolean(), value, node.get("name").textValue(),
            node.get("version").isNull() ? null : node.get("version").asInt(),
            node.get("doc").textValue(), parameters.isEmpty() ? null : parameters, fields,
            schema(node.get("keys")), schema(node.get("values")));
        return withDefault.apply(value(node.get("default"), withDefault.apply(null)));
    }

    static Object value(JsonNode node, Schema schema) {
        if (node.isNull()) {
            return null;
        }
        JsonNode body = node.get(1);
        switch (node.get(0).asText()) {
            case "BOOLEAN": return body.asBoolean();
            case "INT8": return (byte) body.asLong();
            case "INT16": return (short) body.asLong();
            case "INT32": return (int) body.asLong();
            case "INT64": return body.asLong();
            case "FLOAT32": return (float) Double.longBitsToDouble(body.asLong());
            case "FLOAT64": return Double.longBitsToDouble(body.asLong());
            case "STRING": return body.asText();
            case "BYTES": return HEX.parseHex(body.asText());
            case "INSTANT": return new java.util.Date(body.asLong());
            case "DECIMAL":
                return new BigDecimal(new BigInteger(HEX.parseHex(body.asText())), node.get(2).asInt());
            case "ARRAY":
                List<Object> items = new ArrayList<>();
                body.forEach(item -> items.add(value(item, schema == null ? null : schema.valueSchema())));
                return items;
            case "MAP":
                Map<Object, Object> map = new LinkedHashMap<>();
                for (JsonNode pair : body) {
                    map.put(value(pair.get(0), schema == null ? null : schema.keySchema()),
                            value(pair.get(1), schema == null ? null : schema.valueSchema()));
                }
                return map;
            default:
                Struct struct = new Struct(schema);
                for (Field field : schema.fields()) {
                    if (!body.get(field.index()).isNull()) {
                        struct.put(field, value(body.get(field.index()), field.schema()));
                    }
                }
                return struct;
        }
    }

    static List<Object> list(Object... items) {
        return Arrays.asList(items);
    }

    static Object show(Schema schema) {
        if (schema == null) {
            return null;
        }
        List<Object> parameters = new ArrayList<>();
        List<Object> fields = new ArrayList<>();
        boolean isMap = schema.type() == Schema.Type.MAP;
        if (schema.parameters() != null) {
            schema.parameters().forEach((name, text) -> parameters.add(list(name, text)));
        }
        if (schema.type() == Schema.Type.STRUCT) {
            schema.fields().forEach(field -> fields.add(list(field.name(), show(field.schema()))));
        }
        return list(schema.type(), schema.isOptional(), schema.name(), schema.version(), schema.doc(),
                    parameters, showValue(schema.defaultValue()), isMap ? show(schema.keySchema()) : null,
                    isMap || schema.type() == Schema.Type.ARRAY ? show(schema.valueSchema()) : null, fields);
    }

    static Object showValue(Object value) {
        List<Object> items = new ArrayList<>();
        if (value == null) {
            return null;
        } else if (value instanceof BigDecimal decimal) {
            return list("DECIMAL", HEX.formatHex(decimal.unscaledValue().toByteArray()), decimal.scale());
        } else if (value instanceof java.util.Date date) {
            return list("INSTANT", date.getTime());
        } else if (value instanceof List<?> array) {
            array.forEach(item -> items.add(showValue(item)));
        } else if (value instanceof Map<?, ?> map) {
            map.forEach((key, item) -> items.add(list(showValue(key), showValue(item))));
        } else if (value instanceof Struct struct) {
            struct.schema().fields().forEach(f -> items.add(showValue(struct.getWithoutDefault(f.name()))));
        }
        Schema.Type type = ConnectSchema.schemaType(value.getClass());
        return list(type, switch (type) {
            case FLOAT32, FLOAT64 -> Double.doubleToLongBits(((Number) value).doubleValue());
            case STRING -> new String(((String) value).getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8);
            case BYTES -> HEX.formatHex((byte[]) value);
            case ARRAY, MAP, STRUCT -> items;
            default -> value;
        });
    }

    static Object create(String name) throws Exception {
        return Class.forName(name).getConstructor().newInstance();
    }

    static Object open(JsonNode plugin) throws Exception {
        if (plugin == null) {
            return null;
        }
        Object opened = create(plugin.get("class").asText());
        Map<String, String> config = JSON.convertValue(plugin.get("config"), Map.class);
        if (opened instanceof HeaderConverter converter) {
            config.put("converter.type", plugin.get("role").asText());
            converter.configure(config);
        } else {
            ((org.apache.kafka.common.Configurable) opened).configure(config);
        }
        return opened;
    }

    static SchemaAndValue typed(JsonNode node) {
        Schema schema = schema(node.get(0));
        return new SchemaAndValue(schema, value(node.get(1), schema));
    }

    static SchemaAndValue read(Object converter, JsonNode hex) {
        byte[] bytes = hex.isNull() ? null : HEX.parseHex(hex.asText());
        SchemaAndValue read = converter instanceof Converter whole
            ? whole.toConnectData("topic", bytes)
            : ((HeaderConverter) converter).toConnectHeader("topic", "header", bytes);
        return read == null ? SchemaAndValue.NULL : read;
    }

    static String write(Object converter, Schema schema, Object value) {
        byte[] bytes = converter instanceof Converter whole
            ? whole.fromConnectData("topic", schema, value)
            : ((HeaderConverter) converter).fromConnectHeader("topic", "header", schema, value);
        return bytes == null ? null : HEX.formatHex(bytes);
    }

    static ConnectRecord record(JsonNode node, SchemaAndValue value) {
        SchemaAndValue key = typed(node.get("key"));
        String topic = node.get("topic").asText();
        int partition = node.get("partition").asInt();
        Long timestamp = node.get("timestamp").asLong() == -1 ? null : node.get("timestamp").asLong();
        ConnectHeaders headers = new ConnectHeaders();
        node.get("headers").forEach(header -> headers.add(header.get(0).asText(), typed(header.get(1))));
        if (node.get("offset").asLong() == -1) {
            return new SourceRecord(null, null, topic, partition == -1 ? null : partition, key.schema(),
                                    key.value(), value.schema(), value.value(), timestamp, headers);
        }
        return new SinkRecord(topic, partition, key.schema(), key.value(), value.schema(), value.value(),
                              node.get("offset").asLong(), timestamp, TimestampType.CREATE_TIME, headers);
    }

    static List<Object> failure(Object stage, Throwable thrown) {
        return list("failed", stage, thrown.getClass().getName(), String.valueOf(thrown.getMessage()));
    }

    static Object written(Object writer, Schema schema, Object value, boolean shows) {
        Object bytes;
        try {
            bytes = write(writer, schema, value);
        } catch (RuntimeException thrown) {
            bytes = failure("write", thrown);
        }
        return shows ? list(show(schema), showValue(value), bytes) : list(bytes);
    }

    static Object run(JsonNode node, Object reader, List<Object> steps, Object writer, boolean shows) {
        SchemaAndValue value = reader == null ? typed(node.get("value")) : null;
        try {
            value = reader == null ? value : read(reader, node.get("value"));
        } catch (RuntimeException thrown) {
            return failure("read", thrown);
        }
        ConnectRecord record = record(node, value);
        for (int i = 0; i < steps.size(); i++) {
            try {
                record = steps.get(i) instanceof Predicate predicate
                    ? predicate.test(record) ? record : null
                    : ((Transformation) steps.get(i)).apply(record);
            } catch (RuntimeException thrown) {
                return failure(i, thrown);
            }
            if (record == null) {
                return list("dropped", i);
            }
        }
        List<Object> headers = new ArrayList<>();
        for (Header header : record.headers()) {
            headers.add(list(header.key(), written(writer, header.schema(), header.value(), shows)));
        }
        return list("kept", record.topic(), written(writer, record.keySchema(), record.key(), shows),
                    written(writer, record.valueSchema(), record.value(), shows), headers,
                    Objects.requireNonNullElse(record.kafkaPartition(), -1),
                    Objects.requireNonNullElse(record.timestamp(), -1L));
    }

    static Object run(JsonNode test) {
        List<Object> steps = new ArrayList<>();
        List<Object> results = new ArrayList<>();
        Object reader;
        Object writer;
        try {
            reader = open(test.get("reader"));
            writer = open(test.get("writer"));
            for (JsonNode step : test.get("steps")) {
                steps.add(open(step));
            }
        } catch (Exception thrown) {
            return list(failure("open", thrown));
        }
        for (JsonNode record : test.get("records")) {
            results.add(run(record, reader, steps, writer, test.get("shows").asBoolean()));
        }
        return results;
    }

    static Object describeClasses() throws Exception {
        Map<String, Object> classes = new TreeMap<>();
        for (Class<?> kind : List.of(HeaderConverter.class, Transformation.class, Predicate.class)) {
            for (Object plugin : ServiceLoader.load(kind)) {
                ConfigDef definition = (ConfigDef) kind.getMethod("config").invoke(plugin);
                List<Object> keys = new ArrayList<>();
                for (ConfigDef.ConfigKey key : definition.configKeys().values()) {
                    keys.add(list(key.name, key.type, !key.hasDefault(),
                                  key.hasDefault() ? ConfigDef.convertToString(key.defaultValue, key.type) : null,
                                  key.importance, key.group, key.width, key.displayName));
                }
                classes.put(plugin.getClass().getName(), keys);
            }
        }
        return classes;
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream output = new PrintStream(System.out, false, StandardCharsets.UTF_8);
        output.println(JSON.writeValueAsString(describeClasses()));
        for (String line; (line = input.readLine()) != null;) {
            output.println(JSON.writeValueAsString(run(JSON.readTree(line))));
        }
        output.flush();
    }
}
