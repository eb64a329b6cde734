package bench;

import java.util.Map;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.processor.StateStoreContext;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.internals.CacheFlushListener;
import org.apache.kafka.streams.state.internals.CachedStateStore;

/** Kafka Streams has no hook before a commit, but it flushes caches then. This poses as one. */
record BeforeCommit(Runnable action)
    implements StoreBuilder<BeforeCommit>, StateStore, CachedStateStore<Void, Void> {

  @Override public void flushCache() { action.run(); }

  @Override public void init(StateStoreContext context, StateStore root) {
    context.register(root, (key, value) -> {});
  }

  @Override public String name() { return "before-commit"; }
  @Override public BeforeCommit build() { return this; }
  @Override public boolean isOpen() { return true; }
  @Override public boolean persistent() { return false; }
  @Override public boolean loggingEnabled() { return false; }
  @Override public Map<String, String> logConfig() { return Map.of(); }
  @Override public void flush() {}
  @Override public void close() {}
  @Override public void clearCache() {}
  @Override public boolean setFlushListener(CacheFlushListener<Void, Void> to, boolean old) { return false; }
  @Override public BeforeCommit withCachingEnabled() { return this; }
  @Override public BeforeCommit withCachingDisabled() { return this; }
  @Override public BeforeCommit withLoggingEnabled(Map<String, String> config) { return this; }
  @Override public BeforeCommit withLoggingDisabled() { return this; }
}
