<?xml version="1.0" encoding="UTF-8"?>
<!-- Kafka Streams, which is ksqlDB's engine: the oracle of windows and joins, and their baseline. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>weir</groupId>
  <artifactId>streams</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-streams-test-utils</artifactId>
      <version>4.0.2</version>
    </dependency>
  </dependencies>
</project>
