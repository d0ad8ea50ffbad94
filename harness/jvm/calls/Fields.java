package twinrun.calls;

import java.lang.instrument.Instrumentation;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;

/** Reads an object's state without calling its methods. */
final class Fields {
  static Instrumentation instrumentation;

  private static final ClassValue<List<Field>> OF_CLASS = new ClassValue<List<Field>>() {
    @Override
    protected List<Field> computeValue(Class<?> type) {
      List<Field> fields = new ArrayList<>();
      for (; !isOfJdk(type); type = type.getSuperclass()) {
        for (Field field : type.getDeclaredFields()) {
          boolean isState = (field.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0 && !field.isSynthetic();
          if (isState && !field.getName().contains("$")) fields.add(opened(field));
        }
      }
      fields.sort(Comparator.comparing(Field::getName));
      return fields;
    }
  };

  /** Those that are declared outside the JDK, by name. */
  static List<Field> of(Class<?> type) {
    return OF_CLASS.get(type);
  }

  static boolean isOfJdk(Class<?> type) {
    return type.getClassLoader() == null || type.getName().startsWith("java.");
  }

  static boolean isOwn(Class<?> type) {
    return Origins.OWN_CLASSES.contains(type.getName());
  }

  /** What a view from `Collections` shows, or null. */
  static Object wrappedBy(Object view) throws IllegalAccessException {
    for (Class<?> type = view.getClass(); type.getName().startsWith("java.util.Collections$"); type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (field.getName().equals("c") || field.getName().equals("m")) return opened(field).get(view);
      }
    }
    return null;
  }

  /** A module is opened to the recorder alone, so the tests can do no more than before. */
  private static Field opened(Field field) {
    try {
      field.setAccessible(true);
    } catch (RuntimeException isInModule) {
      Class<?> type = field.getDeclaringClass();
      instrumentation.redefineModule(type.getModule(), Collections.emptySet(), Collections.emptyMap(),
          Collections.singletonMap(type.getPackageName(), Collections.singleton(Fields.class.getModule())),
          Collections.emptySet(), Collections.emptyMap());
      field.setAccessible(true);
    }
    return field;
  }
}
