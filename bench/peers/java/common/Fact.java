package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.List;
import java.util.UUID;
import org.apache.kafka.common.header.Headers;

/** A line of the ledger. Its fields are public and plain so that Flink needs no Kryo for it. */
public final class Fact {
  static final List<String> KINDS =
      List.of("Created", "Confirmed", "MoneyReceived", "Paid", "Cancelled");
  static final int CREATED = 0, PAID = 3, CANCELLED = 4;
  private static final JsonFactory JSON = new JsonFactory();

  public long accrualHigh, accrualLow, agentHigh, agentLow, tenantHigh, tenantLow;
  public int kind = CREATED;
  public String currency, reason;
  public BigDecimal amount;
  public long completedAt, occurredAt; // microseconds since 1970
  public byte[] messageId;
  public int topicNumber, partition;
  public long offset;

  // Set on whichever of a creation and its cancellation comes second.
  public BigDecimal reversedAmount;
  public boolean reversedDeal;

  static Fact read(byte[] value, Headers headers, String topic, int partition, long offset) {
    Fact fact = new Fact();
    try (JsonParser json = JSON.createParser(value)) {
      json.nextToken();
      fact.readFields(json);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    fact.messageId = headers.lastHeader("MessageId").value();
    fact.occurredAt = micros(new String(headers.lastHeader("OccurredAt").value(), UTF_8));
    fact.topicNumber = topic.equals(Job.CREATED_TOPIC) ? 1 : 2;
    fact.partition = partition;
    fact.offset = offset;
    return fact;
  }

  boolean cancelsDeal() {
    return "DealCancelled".equals(reason);
  }

  private void readFields(JsonParser json) throws IOException {
    for (String name; (name = json.nextFieldName()) != null; ) {
      if (json.nextToken() == JsonToken.VALUE_NULL) {
        continue;
      }
      switch (name) {
        case "AccrualId" -> {
          UUID id = UUID.fromString(json.getText());
          accrualHigh = id.getMostSignificantBits();
          accrualLow = id.getLeastSignificantBits();
        }
        case "AgentUserId" -> {
          UUID id = UUID.fromString(json.getText());
          agentHigh = id.getMostSignificantBits();
          agentLow = id.getLeastSignificantBits();
        }
        case "TenantId" -> {
          UUID id = UUID.fromString(json.getText());
          tenantHigh = id.getMostSignificantBits();
          tenantLow = id.getLeastSignificantBits();
        }
        case "CommissionAmount" -> readFields(json);
        case "Value" -> amount = json.getDecimalValue();
        case "CurrencyId" -> currency = json.getText();
        case "DealCompletedAt" -> completedAt = micros(json.getText());
        case "ToStatus" -> kind = KINDS.indexOf(json.getText());
        case "CancelReason" -> reason = json.getText();
        default -> json.skipChildren();
      }
    }
  }

  /** .NET's round-trip format, by position. OffsetDateTime.parse is slow for a hot path. */
  private static long micros(String text) {
    long day = LocalDate.of(number(text, 0, 4), number(text, 5, 7), number(text, 8, 10)).toEpochDay();
    long second = number(text, 11, 13) * 3600 + number(text, 14, 16) * 60 + number(text, 17, 19);
    int zone = ZoneOffset.of(text.substring(27)).getTotalSeconds();
    return (day * 86_400 + second - zone) * 1_000_000 + number(text, 20, 26);
  }

  private static int number(String text, int from, int to) {
    return Integer.parseInt(text, from, to, 10);
  }
}
