package twinrun.calls;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;

/** This JVM's file of calls. */
final class Output {
  /** `step` keeps no more than this. */
  private static final int MOST_BYTES = 17 << 20;

  private static final Map<String, Integer> NUMBERS = new HashMap<>();
  private static File sharedFolder;
  private static FileOutputStream file;
  private static Scope scope;
  private static volatile long writtenBytes;

  static void open(String folder) throws IOException {
    sharedFolder = new File(folder);
    file = new FileOutputStream(new File(folder, new UUID(System.nanoTime(), ThreadLocalRandom.current().nextLong()).toString()), true);
  }

  static long bytes() {
    return writtenBytes;
  }

  static long bytesOfAllProcesses() {
    try {
      long sum = 0;
      for (File one : sharedFolder.listFiles()) sum += one.length();
      return sum;
    } catch (RuntimeException isUnreadable) {
      return MOST_BYTES;
    }
  }

  static boolean isFull() {
    return writtenBytes >= MOST_BYTES;
  }

  /** The fields are JSON. A line with no scope belongs to no test. */
  static synchronized void write(Scope of, String kind, String... fields) {
    StringBuilder lines = new StringBuilder(), line = new StringBuilder(kind);
    if (of != null && of != scope) lines.append((scope = of).line);
    // The values that are remembered take from the tests' heap.
    boolean hasRoom = writtenBytes < MOST_BYTES / 3;
    for (String field : fields) {
      if (hasRoom && field.length() > 24 && NUMBERS.putIfAbsent(field, NUMBERS.size()) == null) lines.append("value\t").append(field).append('\n');
      line.append('\t').append(NUMBERS.containsKey(field) ? "#" + NUMBERS.get(field) : field);
    }
    byte[] bytes = lines.append(line).append('\n').toString().getBytes(StandardCharsets.UTF_8);
    try {
      file.write(bytes);
      writtenBytes += bytes.length;
    } catch (IOException diskIsFull) {
      writtenBytes = MOST_BYTES;
    }
  }
}
