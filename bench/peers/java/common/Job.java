package bench;

/** What the harness asks of a peer, from BENCH_* environment variables. */
final class Job {
  static final String BROKERS = System.getenv("BENCH_BROKERS");
  static final String JDBC_URL = System.getenv("BENCH_JDBC_URL");
  static final String GROUP = System.getenv("BENCH_GROUP");
  static final String STATE = System.getenv("BENCH_STATE");
  static final String CREATED_TOPIC = System.getenv("BENCH_CREATED_TOPIC");
  static final String STATUS_TOPIC = System.getenv("BENCH_STATUS_TOPIC");
  static final long EVENTS = Long.parseLong(System.getenv("BENCH_EVENTS"));
  static final int THREADS = Integer.parseInt(System.getenv("BENCH_THREADS"));
  static final int CHECKPOINT_MS = 10_000;
}
