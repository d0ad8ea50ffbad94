package twinrun.calls;

import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.*;

final class Snapshot {
  static final int MOST_VALUES = 400;
  private static final int DEEPEST = 6;
  private int room;

  static String take(Object value, int room) {
    if (value instanceof String) return Json.text((String) value);
    Snapshot snapshot = new Snapshot();
    snapshot.room = room;
    Scope.Stay stay = Scope.RECORDER.enter();
    try {
      return snapshot.of(value, 0);
    } finally {
      stay.leave();
    }
  }

  private String of(Object value, int depth) {
    if (--room < 0 || depth > DEEPEST) return Json.CUT;
    try {
      return value == null ? "null" : read(value, depth + 1);
    } catch (ReflectiveOperationException | RuntimeException | LinkageError changingOrUnreadable) {
      return Json.CUT;
    }
  }

  private String read(Object value, int depth) throws ReflectiveOperationException {
    Class<?> type = value.getClass();
    if (value instanceof Enum) return Json.typed("enum", Json.quote(((Enum<?>) value).name()));
    String plain = Values.ofJdk(value);
    if (plain != null) return plain;
    if (value instanceof Throwable) return error((Throwable) value);
    if (Fields.isOwn(type)) return fields(value, depth, true);
    if (value instanceof Optional) return Json.typed("Optional", of(((Optional<?>) value).orElse(null), depth));
    if (type.isArray()) return array(value, depth);
    if (value instanceof Collection) return Values.holdsItsItems(value) ? collection((Collection<?>) value, depth) : Json.CUT;
    if (value instanceof Map) return Values.holdsItsItems(value) ? map((Map<?, ?>) value, depth) : Json.CUT;
    if (type.isSynthetic()) return "{\"$\":\"opaque\",\"type\":\"function\"}";
    // A proxy stands for any of these, and its name differs in each run.
    if (type.getName().contains("$$") || type.getName().contains("Proxy") || type.getName().contains("$MockitoMock$")) return Json.CUT;
    String text = Fields.isOfJdk(type) ? null : Values.textOf(value);
    return "{\"$\":\"object\",\"class\":" + Json.quote(ClassRewriter.simpleName(type.getName())) + ",\"fields\":" + fields(value, depth, false)
        + (text == null ? "" : ",\"text\":" + Json.text(text)) + "}";
  }

  /** What the repository's class inherits from a package's is not its own state. */
  private String fields(Object object, int depth, boolean isOwn) throws IllegalAccessException {
    Map<String, String> taken = new LinkedHashMap<>();
    for (Field field : Fields.of(object.getClass())) {
      boolean counts = isOwn ? Fields.isOwn(field.getDeclaringClass()) : Modifier.isPublic(field.getModifiers());
      if (counts) taken.put(field.getName(), of(field.get(object), depth));
    }
    return Json.map(taken);
  }

  private String array(Object array, int depth) {
    List<String> items = new ArrayList<>();
    for (int index = 0; index < Math.min(Array.getLength(array), MOST_VALUES); index++) items.add(of(Array.get(array, index), depth));
    return list(items, Array.getLength(array));
  }

  private String collection(Collection<?> collection, int depth) {
    List<String> items = new ArrayList<>();
    int size = collection.size();
    if (!(collection instanceof Set)) {
      for (Iterator<?> each = collection.iterator(); each.hasNext() && items.size() < MOST_VALUES; ) items.add(of(each.next(), depth));
      return list(items, size);
    }
    if (size > MOST_VALUES) return Json.typed("set", "{\"length\":" + size + "}");
    // Equal shares of the room, since the order may differ in each run.
    int share = room / Math.max(size, 1), left = room;
    for (Object item : collection) {
      room = share;
      items.add(of(item, depth));
      left -= share - Math.max(room, 0);
    }
    room = left;
    Collections.sort(items);
    return Json.typed("set", Json.list(items));
  }

  private static String list(List<String> items, int length) {
    return length <= MOST_VALUES ? Json.list(items) : Json.typed("list", "{\"length\":" + length + ",\"start\":" + Json.list(items) + "}");
  }

  private String map(Map<?, ?> map, int depth) {
    if (map.size() > MOST_VALUES) return Json.typed("map", "{\"length\":" + map.size() + "}");
    Map<String, Object> sorted = new TreeMap<>();
    for (Map.Entry<?, ?> entry : map.entrySet()) {
      Object key = entry.getKey();
      Snapshot ofKey = new Snapshot();
      ofKey.room = 20;
      String name = key instanceof String ? (String) key : key instanceof Enum ? ((Enum<?>) key).name() : ofKey.of(key, depth);
      // A key that holds an object would bring the object's class into the comparison.
      if (sorted.containsKey(name) || !(key instanceof String) && name.contains("\"$\":\"object\"")) return Json.CUT;
      sorted.put(name, entry.getValue());
    }
    Map<String, String> taken = new LinkedHashMap<>();
    for (Map.Entry<String, Object> entry : sorted.entrySet()) taken.put(entry.getKey(), of(entry.getValue(), depth));
    return Json.map(taken);
  }

  private static String error(Throwable error) throws NoSuchMethodException {
    List<String> family = new ArrayList<>();
    for (Class<?> type = error.getClass(); type != Object.class; type = type.getSuperclass()) {
      if (Modifier.isPublic(type.getModifiers()) || Fields.isOwn(type)) family.add(Json.quote(ClassRewriter.simpleName(type.getName())));
    }
    String message = Fields.isOwn(error.getClass().getMethod("getMessage").getDeclaringClass()) ? null : error.getMessage();
    message = message == null ? "" : message.substring(0, Math.min(message.length(), Json.LONGEST_TEXT));
    return "{\"$\":\"error\",\"class\":" + family.get(0) + ",\"family\":" + Json.list(family) + ",\"message\":" + Json.quote(message) + "}";
  }
}
