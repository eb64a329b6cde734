package bench;

import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.processor.api.RecordMetadata;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Kafka Streams: dedup in a logged store in memory, exactly once. Both topics are keyed by
 * accrual, so nothing is repartitioned.
 */
public final class Main {
  private static final CountDownLatch UNREAD = new CountDownLatch(Math.toIntExact(Job.EVENTS));
  private static final ThreadLocal<Writer> WRITER = ThreadLocal.withInitial(() -> new Writer(0));

  public static void main(String[] arguments) throws InterruptedException {
    Properties settings = new Properties();
    settings.putAll(
        Map.of(
            "application.id", Job.GROUP,
            "bootstrap.servers", Job.BROKERS,
            "state.dir", Job.STATE,
            "num.stream.threads", Job.THREADS,
            "processing.guarantee", "exactly_once_v2",
            "commit.interval.ms", Job.CHECKPOINT_MS,
            "max.task.idle.ms", -1,
            "default.key.serde", Serdes.ByteArraySerde.class,
            "default.value.serde", Serdes.ByteArraySerde.class));
    settings.putAll(
        Map.of(
            "buffered.records.per.partition", 20_000,
            "consumer.max.poll.records", 5_000,
            "consumer.receive.buffer.bytes", -1,
            "consumer.fetch.max.wait.ms", 100,
            "producer.batch.size", 262_144,
            "producer.transaction.timeout.ms", 120_000));

    var accruals = Stores.inMemoryKeyValueStore("accruals");
    Topology topology =
        new Topology()
            .addSource("events", Job.CREATED_TOPIC, Job.STATUS_TOPIC)
            .addProcessor("dedup", Dedup::new, "events")
            .addStateStore(
                Stores.keyValueStoreBuilder(accruals, Serdes.ByteArray(), Serdes.ByteArray()),
                "dedup")
            .addStateStore(new BeforeCommit(() -> WRITER.get().commit()), "dedup");

    KafkaStreams streams = new KafkaStreams(topology, settings);
    streams.setUncaughtExceptionHandler(
        error -> {
          error.printStackTrace();
          Runtime.getRuntime().halt(1);
          return null;
        });
    streams.start();
    UNREAD.await();
    streams.close(); // commits
  }

  static final class Dedup implements Processor<byte[], byte[], Void, Void> {
    private ProcessorContext<Void, Void> context;
    private KeyValueStore<byte[], byte[]> accruals;
    private Writer writer;

    @Override
    public void init(ProcessorContext<Void, Void> context) {
      this.context = context;
      accruals = context.getStateStore("accruals");
      writer = WRITER.get();
      writer.loadMarks(); // the task may come from another thread
    }

    @Override
    public void process(Record<byte[], byte[]> in) {
      RecordMetadata at = context.recordMetadata().orElseThrow();
      Fact fact = Fact.read(in.value(), in.headers(), at.topic(), at.partition(), at.offset());
      byte[] next = Accrual.sift(accruals.get(in.key()), fact);
      if (next != null) {
        accruals.put(in.key(), next);
        writer.add(fact);
      }
      UNREAD.countDown();
    }
  }
}
