package twinrun.calls;

import java.util.ArrayList;
import java.util.List;

/** What rewritten code calls. It passes on a token, which is null for a call that is not recorded. */
public final class Recorder {
  private static final class Call {
    Place place;
    Scope scope;
    final List<Object> arguments = new ArrayList<>();
    final List<String> before = new ArrayList<>();
    boolean hasEnded;
  }

  public static Object test(Object instance, String name) {
    String type = instance.getClass().getName();
    return (name.isEmpty() ? Scope.setUpOf(type) : new Scope(type, name)).enter();
  }

  public static Object setUp(String type) {
    return Scope.setUpOf(type).enter();
  }

  /** Which test is the first to need a class depends on their order. */
  public static Object outsideTests() {
    return Scope.NONE.enter();
  }

  public static Object begin(int number) {
    Place place = Place.numbered(number);
    Scope scope = Scope.current();
    return place.spentIn == scope || scope == Scope.RECORDER ? null : open(place, scope);
  }

  public static Object argument(Object token, Object value) {
    if (token != null) take((Call) token, value);
    return token;
  }

  public static Object spread(Object token, Object values) {
    if (token == null || !(values instanceof Object[])) return argument(token, values);
    for (Object value : (Object[]) values) take((Call) token, value);
    return token;
  }

  public static void hand(Object token) {
    if (token != null) Output.write(((Call) token).scope, "call", ((Call) token).place.json, "[]", Json.list(((Call) token).before), "");
  }

  public static void end(Object result, Object token) {
    if (token != null) close(token, result, false);
  }

  public static void threw(Object error, Object token) {
    if (token != null) close(token, error, true);
  }

  public static void ran(int number) {
    if (!Uses.hasRun[number]) Uses.runs(number);
  }

  private static Call open(Place place, Scope scope) {
    if (!scope.records(place) || Output.isFull()) {
      place.spentIn = scope;
      return null;
    }
    Call call = new Call();
    call.place = place;
    call.scope = scope;
    return call;
  }

  /** The arguments of the repository's own method serve only to pair its calls, so a glance is enough. */
  private static void take(Call call, Object value) {
    call.arguments.add(value);
    call.before.add(Snapshot.take(value, call.place.isOwn ? Snapshot.MOST_VALUES / 8 : Snapshot.MOST_VALUES));
  }

  private static void close(Object token, Object outcome, boolean isThrown) {
    if (token instanceof Scope.Stay) {
      ((Scope.Stay) token).leave();
      return;
    }
    Call call = (Call) token;
    if (call.hasEnded) return;
    call.hasEnded = true;
    List<String> after = new ArrayList<>();
    if (!call.place.isOwn) for (Object argument : call.arguments) after.add(Snapshot.take(argument, Snapshot.MOST_VALUES));
    String taken = Snapshot.take(outcome, Snapshot.MOST_VALUES);
    if (isThrown) taken = taken.replaceFirst("^\\{\"\\$\":\"error\"", "{\"\\$\":\"throws\"");
    boolean isSame = call.place.isOwn || after.equals(call.before);
    Output.write(call.scope, "call", call.place.json, Json.list(call.before), taken, isSame ? "" : Json.list(after));
  }
}
