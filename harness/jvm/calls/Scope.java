package twinrun.calls;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A test, the set-up of a class of tests, or the time outside both. */
final class Scope {
  static final Scope NONE = new Scope("", "");
  /** The recorder's own calls of a package's code. */
  static final Scope RECORDER = new Scope("", "");

  /** The count of a place that is recorded no more. */
  private static final int SPENT = -1;
  private static final Map<String, Scope> SET_UPS = new ConcurrentHashMap<>();
  private static final ThreadLocal<Scope> OF_THREAD = new ThreadLocal<>();
  /** For the threads that a test starts or borrows. */
  private static volatile Scope latest = NONE;

  final String line;
  private final Map<Place, Integer> counts = new HashMap<>();

  Scope(String type, String name) {
    String alone = type.isEmpty() ? "no" : name.matches("\\w+") ? "test" : "file";
    line = "test\t" + type + "\t" + name + "\t" + alone + "\n";
  }

  static Scope setUpOf(String type) {
    if (!SET_UPS.containsKey(type)) SET_UPS.putIfAbsent(type, new Scope(type, ""));
    return SET_UPS.get(type);
  }

  static Scope current() {
    Scope own = OF_THREAD.get();
    return own == null ? latest : own;
  }

  synchronized boolean records(Place place) {
    int count = counts.getOrDefault(place, 0);
    if (count > 0 && count % place.limit == 0) {
      String answer = Room.extend(place, count);
      Output.write(this, answer);
      if (!answer.equals("more")) count = SPENT;
    }
    counts.put(place, count == SPENT ? SPENT : count + 1);
    return count != SPENT;
  }

  Stay enter() {
    Stay stay = new Stay();
    OF_THREAD.set(this);
    if (isShared()) latest = this;
    return stay;
  }

  private boolean isShared() {
    return this != NONE && this != RECORDER;
  }

  final class Stay {
    private final Scope outer = OF_THREAD.get();

    void leave() {
      OF_THREAD.set(outer);
      if (isShared() && latest == Scope.this) latest = outer != null && outer.isShared() ? outer : NONE;
    }
  }
}
