package twinrun.calls;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.StringWriter;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.net.URI;
import java.net.URL;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.*;
import java.util.regex.Pattern;

/** Which objects it is safe and meaningful to ask for their text or their items. */
final class Values {
  private static final List<Class<?>> TEXTS = Arrays.asList(
      Number.class, CharSequence.class, StringWriter.class, UUID.class, URI.class, URL.class, File.class, Path.class,
      Locale.class, Charset.class, Currency.class, Pattern.class, Class.class, BitSet.class);
  private static final Pattern OWN_STORAGE = Pattern.compile(
      "java\\.util\\.(?!Abstract|Weak|Identity|Reverse|concurrent\\.(?!Concurrent|CopyOnWrite))|(com\\.google\\.common|org\\.eclipse)\\..*Immutable");

  private final Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<Object, Boolean>());

  /** The snapshot of one of the JDK's values, or null. */
  static String ofJdk(Object value) {
    Class<?> type = value.getClass();
    if (value instanceof String || value instanceof Character) return Json.text(value.toString());
    if (value instanceof Double || value instanceof Float) {
      return Double.isFinite(((Number) value).doubleValue()) ? value.toString() : Json.typed("float", Json.quote(value.toString()));
    }
    if (value instanceof Boolean || value instanceof Number && type.getName().startsWith("java.lang.")) return value.toString();
    if (value instanceof byte[]) return Json.typed("bytes", Json.text(new String((byte[]) value, StandardCharsets.ISO_8859_1)));
    if (value instanceof char[]) return Json.typed("chars", Json.text(new String((char[]) value)));
    if (type == ByteArrayOutputStream.class) return ofJdk(((ByteArrayOutputStream) value).toByteArray());
    if (type.isArray() || !Fields.isOfJdk(type)) return null;
    if (value instanceof Date) return Json.typed("Date", Json.quote(java.time.Instant.ofEpochMilli(((Date) value).getTime()).toString()));
    if (type.getName().startsWith("java.time.") && !type.isSynthetic()) return Json.typed(type.getSimpleName(), Json.text(value.toString()));
    for (Class<?> text : TEXTS) {
      if (text.isInstance(value)) return Json.typed(text == Number.class ? type.getSimpleName() : text.getSimpleName(), Json.text(value.toString()));
    }
    return null;
  }

  /** Any other collection may be a lazy one, or a view that runs the repository's function. */
  static boolean holdsItsItems(Object collection) throws ReflectiveOperationException {
    Class<?> type = collection.getClass(), parent = type.getSuperclass();
    Object wrapped = Fields.wrappedBy(collection);
    if (wrapped != null) return !Fields.isOwn(wrapped.getClass()) && holdsItsItems(wrapped);
    if (type.getName().contains("Mock")) return false;
    return OWN_STORAGE.matcher(type.getName()).lookingAt() || parent == ArrayList.class || parent == LinkedHashMap.class
        || parent == HashMap.class || !Fields.isOfJdk(type) && new Values().isInert(collection);
  }

  /** The text of a package's value, such as a version, a date or a JSON node, or null. */
  static String textOf(Object object) throws ReflectiveOperationException {
    Class<?> type = object.getClass();
    boolean isFixed = true, isSetUp = false;
    for (Field field : Fields.of(type)) {
      isFixed &= Modifier.isFinal(field.getModifiers());
      // A mock's fields are blank, and it would take the call for one to stub.
      Object value = field.get(object);
      isSetUp |= value != null && !Boolean.FALSE.equals(value) && !(value instanceof Number && field.getType().isPrimitive() && value.hashCode() == 0);
    }
    boolean isValue = object instanceof Comparable || object instanceof CharSequence || object instanceof Number
        || isFixed && type.getMethod("equals", Object.class).getDeclaringClass() != Object.class;
    if (!isValue || !isSetUp || type.getMethod("toString").getDeclaringClass() == Object.class || !new Values().isInert(object)) return null;
    String text = object.toString();
    // One that names its class is for debugging.
    return text == null || text.contains(type.getSimpleName()) ? null : text;
  }

  /** Whether its methods can reach no stream, connection or code of the repository's. */
  private boolean isInert(Object value) throws ReflectiveOperationException {
    if (value == null || value instanceof Enum || value instanceof String || !seen.add(value)) return true;
    Class<?> type = value.getClass();
    if (seen.size() > Snapshot.MOST_VALUES || Fields.isOwn(type) || type.isSynthetic()) return false;
    if (type.isArray()) return !(value instanceof Object[]) || areInert(Arrays.asList((Object[]) value));
    if (!Fields.isOfJdk(type)) {
      List<Object> parts = new ArrayList<>();
      for (Class<?> each = type; !Fields.isOfJdk(each); each = each.getSuperclass()) {
        // A view of another object hides it in such a field.
        for (Field field : each.getDeclaredFields()) if (field.isSynthetic() && !Modifier.isStatic(field.getModifiers())) return false;
      }
      for (Field field : Fields.of(type)) parts.add(field.get(value));
      return areInert(parts);
    }
    if (value instanceof Map) return holdsItsItems(value) && areInert(((Map<?, ?>) value).keySet()) && areInert(((Map<?, ?>) value).values());
    if (value instanceof Collection) return holdsItsItems(value) && areInert((Collection<?>) value);
    return value instanceof Comparator || type == Object.class || ofJdk(value) != null;
  }

  private boolean areInert(Collection<?> values) throws ReflectiveOperationException {
    for (Object value : values) if (!isInert(value)) return false;
    return true;
  }
}
