package bench;

import java.io.IOException;
import java.nio.file.Path;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Flink: dedup in keyed state on the heap, with exactly-once checkpoints to disk. */
public final class Main {
  public static void main(String[] arguments) throws Exception {
    Configuration settings = new Configuration();
    settings.setString("state.backend.type", "hashmap");
    settings.setString("execution.checkpointing.interval", Job.CHECKPOINT_MS + " ms");
    settings.setString("execution.checkpointing.dir", Path.of(Job.STATE).toUri().toString());
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("pipeline.generic-types", "false");
    settings.setString("restart-strategy.type", "none"); // a failed run must show
    for (String server : new String[] {"rest.bind-address", "jobmanager.bind-host",
        "taskmanager.bind-host", "rest.address", "jobmanager.rpc.address", "taskmanager.host"}) {
      settings.setString(server, "127.0.0.1");
    }
    settings.setString("rest.bind-port", "0");

    KafkaSource<Fact> source =
        KafkaSource.<Fact>builder()
            .setBootstrapServers(Job.BROKERS)
            .setGroupId(Job.GROUP)
            .setTopics(Job.CREATED_TOPIC, Job.STATUS_TOPIC)
            .setStartingOffsets(OffsetsInitializer.earliest())
            .setBounded(OffsetsInitializer.latest())
            .setDeserializer(new Decode())
            .setProperty("max.poll.records", "5000")
            .setProperty("receive.buffer.bytes", "-1")
            .setProperty("fetch.max.wait.ms", "100")
            .setProperty("register.consumer.metrics", "false")
            .build();

    var flink = StreamExecutionEnvironment.createLocalEnvironment(Job.THREADS, settings);
    flink
        .fromSource(source, WatermarkStrategy.noWatermarks(), "events")
        .keyBy(
            fact -> Tuple2.of(fact.accrualHigh, fact.accrualLow),
            Types.<Tuple2<Long, Long>>TUPLE(Types.LONG, Types.LONG))
        .flatMap(new Dedup())
        .sinkTo(new Postgres());
    flink.execute();
    System.exit(0);
  }

  static final class Decode implements KafkaRecordDeserializationSchema<Fact> {
    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> in, Collector<Fact> out) {
      out.collect(Fact.read(in.value(), in.headers(), in.topic(), in.partition(), in.offset()));
    }

    @Override
    public TypeInformation<Fact> getProducedType() {
      return Types.POJO(Fact.class);
    }
  }

  static final class Dedup extends RichFlatMapFunction<Fact, Fact> {
    private transient ValueState<byte[]> accrual;

    @Override
    public void open(OpenContext context) {
      accrual = getRuntimeContext().getState(new ValueStateDescriptor<>("accrual", byte[].class));
    }

    @Override
    public void flatMap(Fact fact, Collector<Fact> out) throws IOException {
      byte[] next = Accrual.sift(accrual.value(), fact);
      if (next != null) {
        accrual.update(next);
        out.collect(fact);
      }
    }
  }

  static final class Postgres implements Sink<Fact> {
    @Override
    public SinkWriter<Fact> createWriter(WriterInitContext context) {
      Writer writer = new Writer(context.getTaskInfo().getIndexOfThisSubtask());
      return new SinkWriter<>() {
        @Override
        public void write(Fact fact, Context unused) {
          writer.add(fact);
        }

        @Override
        public void flush(boolean endOfInput) {
          writer.commit();
        }

        @Override
        public void close() {
          writer.close();
        }
      };
    }
  }
}
