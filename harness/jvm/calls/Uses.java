package twinrun.calls;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import twinrun.borrowed.objectweb.asm.ClassReader;
import twinrun.borrowed.objectweb.asm.Opcodes;
import twinrun.borrowed.objectweb.asm.tree.LdcInsnNode;
import twinrun.borrowed.objectweb.asm.tree.MethodNode;

/**
 * Tells `jars.sh` of each upgraded package that the repository `calls`, that was `loaded`, that `ran` or may have, whose
 * `interface` a loaded class calls, and that was `mocked`.
 */
final class Uses {
  static final String ANY = "*";
  private static final int CLASS = 7, FIELD = 9, METHOD = 10, INTERFACE_METHOD = 11;
  private static final List<String> WATCHED = Arrays.asList(String.valueOf(System.getenv("TWINRUN_PACKAGES")).split("[\\[\\]\", ]+"));
  private static final Set<String> NOTED = ConcurrentHashMap.newKeySet();
  static final boolean[] hasRun = new boolean[WATCHED.size()];
  private static FileOutputStream file;

  static void watch() throws IOException {
    file = new FileOutputStream(new File(Agent.STATE, "uses"), true);
    if (System.getenv("TWINRUN_PACKAGES") == null) note("ran", ANY);
  }

  static void note(String fact, String name) {
    if (name.isEmpty() || !name.equals(ANY) && !WATCHED.contains(name) || !NOTED.add(fact + name)) return;
    try {
      file.write((fact + " " + name + "\n").getBytes(StandardCharsets.UTF_8));
    } catch (IOException diskIsFull) {
      // The step fails for that.
    }
  }

  /** Until some code of a package has run, each of its methods says so when it starts. Null leaves a class as it is. */
  static byte[] watched(String name, byte[] bytes) {
    int number = name.isEmpty() ? -1 : WATCHED.indexOf(name);
    if (number < 0 || hasRun[number]) return null;
    ClassFile type = new ClassFile(bytes, 0);
    if ((type.node.access & Opcodes.ACC_ANNOTATION) != 0) note("ran", name);
    if ((type.node.access & Opcodes.ACC_INTERFACE) == 0) note("loaded", name);
    for (MethodNode method : type.node.methods) {
      if (method.instructions.size() == 0) continue;
      method.instructions.insert(MethodRewriter.recorder("ran", "(I)V"));
      method.instructions.insert(new LdcInsnNode(number));
      method.maxStack++;
    }
    return type.bytes();
  }

  /** To make a mock of a class initialises it, which is no use of it. */
  static void runs(int number) {
    boolean isInitialising = false;
    for (StackTraceElement frame : new Throwable().getStackTrace()) {
      String type = frame.getClassName();
      if (type.startsWith("twinrun.calls.Snapshot")) return;
      if (isInitialising && (type.startsWith("org.mockito.") || type.startsWith("org.objenesis."))) return;
      if (Origins.OWN_CLASSES.contains(type)) break;
      isInitialising |= frame.getMethodName().equals("<clinit>");
    }
    hasRun[number] = true;
    note("ran", WATCHED.get(number));
  }

  /** A loaded class of the repository may use a package that runs nothing: a constant, a field, a type to extend. */
  static void lookInto(ClassFile type, ClassLoader loader) {
    ClassReader pool = type.reader;
    char[] buffer = new char[pool.getMaxStringLength()];
    Set<String> named = new HashSet<>(), called = new HashSet<>(), used = new HashSet<>(type.node.interfaces);
    for (int index = 1; index < pool.getItemCount(); index++) {
      int at = pool.getItem(index), tag = at == 0 ? 0 : pool.readByte(at - 1);
      if (tag == CLASS) named.add(pool.readUTF8(at, buffer));
      if (tag == FIELD) used.add(pool.readClass(at, buffer));
      if (tag == METHOD || tag == INTERFACE_METHOD) called.add(pool.readClass(at, buffer));
      if (tag == INTERFACE_METHOD) note("interface", Origins.packageOf(pool.readClass(at, buffer), loader));
    }
    named.removeAll(called);
    used.addAll(named);
    for (String name : used) note("ran", Origins.packageOf(name, loader));
    // What it starts may be the project's own program, which is not watched.
    if (called.contains("java/lang/ProcessBuilder") || called.contains("java/lang/Process")) note("ran", ANY);
  }
}
