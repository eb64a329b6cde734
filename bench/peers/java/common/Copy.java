package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyIn;
import org.postgresql.util.ByteConverter;

/** A binary COPY that is sent as it is written, so PostgreSQL works beside the JVM. */
final class Copy {
  private static final int CHUNK = 1 << 16;
  private static final long MICROS_TO_2000 = 946_684_800_000_000L;

  private final ByteBuffer buffer = ByteBuffer.allocate(2 * CHUNK);
  private final CopyIn stream;

  Copy(Connection connection, String table) throws SQLException {
    String statement = "COPY " + table + " FROM STDIN (FORMAT binary)";
    stream = connection.unwrap(PGConnection.class).getCopyAPI().copyIn(statement);
    buffer.put(new byte[] {'P', 'G', 'C', 'O', 'P', 'Y', '\n', -1, '\r', '\n', 0}).putLong(0);
  }

  Copy line(int columns) throws SQLException {
    if (buffer.position() >= CHUNK) {
      send();
    }
    buffer.putShort((short) columns);
    return this;
  }

  Copy nothing() {
    buffer.putInt(-1);
    return this;
  }

  Copy uuid(long high, long low) {
    buffer.putInt(16).putLong(high).putLong(low);
    return this;
  }

  Copy integer(int value) {
    buffer.putInt(4).putInt(value);
    return this;
  }

  Copy bigint(long value) {
    buffer.putInt(8).putLong(value);
    return this;
  }

  Copy bytes(byte[] value) {
    buffer.putInt(value.length).put(value);
    return this;
  }

  Copy text(String value) {
    return value == null ? nothing() : bytes(value.getBytes(UTF_8));
  }

  Copy numeric(BigDecimal value) {
    return bytes(ByteConverter.numeric(value));
  }

  Copy time(boolean present, long micros) {
    return present ? bigint(micros - MICROS_TO_2000) : nothing();
  }

  void end() throws SQLException {
    buffer.putShort((short) -1);
    send();
    stream.endCopy();
  }

  private void send() throws SQLException {
    stream.writeToCopy(buffer.array(), 0, buffer.position());
    buffer.clear();
  }
}
