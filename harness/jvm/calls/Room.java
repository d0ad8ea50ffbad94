package twinrun.calls;

/** Whether a place may go on past a batch of calls in one test. `harness/calls.md` has the rule. */
final class Room {
  static final int BATCH = 50;
  private static final int MOST_CALLS = 1000, MOST_BYTES = 2 << 20, BYTES_BETWEEN_LOOKS = 16 << 10;

  private static int extensionsLeft = 1000;
  private static long nextLook;

  /** Gives the line that says whether it may. */
  static synchronized String extend(Place place, int count) {
    if (place.limit < BATCH || count >= MOST_CALLS) return "cut";
    if (extensionsLeft > 0 && Output.bytes() >= nextLook) {
      nextLook = Output.bytes() + BYTES_BETWEEN_LOOKS;
      if (Output.bytesOfAllProcesses() >= MOST_BYTES) extensionsLeft = 0;
    }
    if (extensionsLeft == 0) return "cut\tearly";
    extensionsLeft--;
    return "more";
  }
}
