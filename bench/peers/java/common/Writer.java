package bench;

import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Folds new facts, and commits them with their rows at a checkpoint. A replay adds nothing. */
final class Writer {
  private static final String LEDGER =
      "rewards.agent_performance_facts (accrual_id, kind, agent_user_id, tenant_id, currency_id,"
          + " amount, cancel_reason, completed_at, message_id, occurred_at, topic_number,"
          + " kafka_partition, kafka_offset, commit_number)";
  private static final String MARK =
      "INSERT INTO bench.marks VALUES (?, ?, ?, ?) ON CONFLICT (writer, topic_number,"
          + " kafka_partition) DO UPDATE SET kafka_offset = excluded.kafka_offset";

  private record Origin(int topicNumber, int partition) {}

  private record Account(long agentHigh, long agentLow, long tenantHigh, long tenantLow) {}

  private static final class Delta {
    String currency;
    long won, lost, first = Long.MAX_VALUE, last = Long.MIN_VALUE;
    BigDecimal accrued = BigDecimal.ZERO, paid = BigDecimal.ZERO;
  }

  private final int number;
  private Connection connection;
  private final Map<Origin, Long> marks = new HashMap<>(), moved = new HashMap<>();
  private final Map<Account, Delta> deltas = new HashMap<>();
  private final List<Fact> reversals = new ArrayList<>();
  private Copy ledger;

  /** Writers that share a number must never have the same partition at once. */
  Writer(int number) {
    this.number = number;
    unchecked(this::connect);
    loadMarks();
  }

  void loadMarks() {
    commit();
    unchecked(this::readMarks);
  }

  void add(Fact fact) {
    unchecked(() -> write(fact));
  }

  void commit() {
    if (ledger != null) {
      unchecked(this::settle);
    }
  }

  void close() {
    unchecked(connection::close);
  }

  private interface Work {
    void run() throws SQLException;
  }

  private static void unchecked(Work work) {
    try {
      work.run();
    } catch (SQLException error) {
      throw new IllegalStateException(error);
    }
  }

  private void connect() throws SQLException {
    connection = DriverManager.getConnection(Job.JDBC_URL);
    connection.setAutoCommit(false);
  }

  private void readMarks() throws SQLException {
    try (Statement query = connection.createStatement()) {
      ResultSet found = query.executeQuery("SELECT * FROM bench.marks WHERE writer = " + number);
      while (found.next()) {
        marks.put(new Origin(found.getInt(2), found.getInt(3)), found.getLong(4));
      }
    }
    connection.commit();
  }

  private void write(Fact fact) throws SQLException {
    if (ledger == null) {
      ledger = new Copy(connection, LEDGER);
    }
    if (fact.reversedAmount != null) {
      reversals.add(fact);
    }
    Origin origin = new Origin(fact.topicNumber, fact.partition);
    if (fact.offset <= marks.getOrDefault(origin, -1L)) {
      return;
    }
    moved.put(origin, fact.offset);
    ledger.line(14)
        .uuid(fact.accrualHigh, fact.accrualLow).text(Fact.KINDS.get(fact.kind))
        .uuid(fact.agentHigh, fact.agentLow).uuid(fact.tenantHigh, fact.tenantLow)
        .text(fact.currency).numeric(fact.amount).text(fact.reason)
        .time(fact.kind == Fact.CREATED, fact.completedAt)
        .bytes(fact.messageId).time(true, fact.occurredAt)
        .integer(fact.topicNumber).integer(fact.partition).bigint(fact.offset).bigint(0);
    if (fact.kind == Fact.CREATED || fact.kind >= Fact.PAID) {
      fold(fact);
    }
  }

  private void settle() throws SQLException {
    ledger.end();
    copyDeltas();
    try (Statement settle = connection.createStatement();
        PreparedStatement mark = connection.prepareStatement(MARK)) {
      settle.execute("CALL bench.settle()");
      for (Map.Entry<Origin, Long> each : moved.entrySet()) {
        mark.setInt(1, number);
        mark.setInt(2, each.getKey().topicNumber);
        mark.setInt(3, each.getKey().partition);
        mark.setLong(4, each.getValue());
        mark.addBatch();
      }
      mark.executeBatch();
    }
    connection.commit();
    ledger = null;
    moved.clear();
    deltas.clear();
    reversals.clear();
  }

  private void fold(Fact fact) {
    Account account = new Account(fact.agentHigh, fact.agentLow, fact.tenantHigh, fact.tenantLow);
    Delta delta = deltas.computeIfAbsent(account, absent -> new Delta());
    delta.currency = fact.currency;
    if (fact.kind == Fact.CREATED) {
      delta.won++;
      delta.accrued = delta.accrued.add(fact.amount);
      delta.first = Math.min(delta.first, fact.completedAt);
      delta.last = Math.max(delta.last, fact.completedAt);
    } else if (fact.kind == Fact.PAID) {
      delta.paid = delta.paid.add(fact.amount);
    } else if (fact.cancelsDeal()) {
      delta.lost++;
    }
  }

  private void copyDeltas() throws SQLException {
    Copy copy = new Copy(connection, "bench.deltas");
    for (Map.Entry<Account, Delta> each : deltas.entrySet()) {
      Account row = each.getKey();
      Delta delta = each.getValue();
      copy.line(10)
          .uuid(row.agentHigh, row.agentLow).uuid(row.tenantHigh, row.tenantLow)
          .text(delta.currency).bigint(delta.won).bigint(delta.lost)
          .numeric(delta.accrued).numeric(delta.paid)
          .time(delta.won > 0, delta.first).time(delta.won > 0, delta.last).nothing();
    }
    for (Fact fact : reversals) {
      copy.line(10)
          .uuid(fact.agentHigh, fact.agentLow).uuid(fact.tenantHigh, fact.tenantLow)
          .text(fact.currency).bigint(fact.reversedDeal ? -1 : 0).bigint(0)
          .numeric(fact.reversedAmount.negate()).numeric(BigDecimal.ZERO)
          .nothing().nothing().uuid(fact.accrualHigh, fact.accrualLow);
    }
    copy.end();
  }
}
