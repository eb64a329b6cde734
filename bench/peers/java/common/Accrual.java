package bench;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;

/**
 * An accrual's state, as bytes: a bit for each kind that has been seen, then the stake of a
 * creation or cancellation that awaits the other.
 */
final class Accrual {
  private static final int ACCOUNT = 1, DEAL = 9, SCALE = 10, DIGITS = 11;

  /** The state after this fact, or null if it is a duplicate. Sets the fact's reversal. */
  static byte[] sift(byte[] state, Fact fact) {
    int seen = state == null ? 0 : state[0];
    if ((seen & 1 << fact.kind) != 0) {
      return null;
    }
    byte[] next;
    if (fact.kind != Fact.CREATED && fact.kind != Fact.CANCELLED) {
      next = state == null ? new byte[1] : state.clone();
    } else if (state == null || state.length == 1) {
      next = stake(fact);
    } else {
      reverse(state, fact);
      next = new byte[1];
    }
    next[0] = (byte) (seen | 1 << fact.kind);
    return next;
  }

  private static byte[] stake(Fact fact) {
    byte[] digits = fact.amount.unscaledValue().toByteArray();
    return ByteBuffer.allocate(DIGITS + digits.length)
        .putLong(ACCOUNT, account(fact))
        .put(DEAL, (byte) (fact.cancelsDeal() ? 1 : 0))
        .put(SCALE, (byte) fact.amount.scale())
        .put(DIGITS, digits)
        .array();
  }

  private static void reverse(byte[] state, Fact fact) {
    if (ByteBuffer.wrap(state).getLong(ACCOUNT) == account(fact)) {
      BigInteger digits = new BigInteger(state, DIGITS, state.length - DIGITS);
      fact.reversedAmount = fact.amount.min(new BigDecimal(digits, state[SCALE]));
      fact.reversedDeal = fact.cancelsDeal() || state[DEAL] == 1;
    }
  }

  private static long account(Fact fact) {
    long row = (fact.agentHigh ^ fact.agentLow) * 31 + (fact.tenantHigh ^ fact.tenantLow);
    return row * 31 + fact.currency.hashCode();
  }
}
