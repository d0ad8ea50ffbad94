package twinrun.calls;

import static twinrun.borrowed.objectweb.asm.Opcodes.*;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import twinrun.borrowed.objectweb.asm.Handle;
import twinrun.borrowed.objectweb.asm.Type;
import twinrun.borrowed.objectweb.asm.tree.*;

/** Chooses what to record in one of the repository's classes. */
final class ClassRewriter {
  private static final Pattern TEST_OUTPUT = Pattern.compile("([-/]test|Test)[^/]*/?$");
  private static final Pattern TEST = Pattern.compile("Lorg/(junit|testng)/.*(Test|Theory|TestFactory|TestTemplate);");
  private static final Pattern FIXTURE = Pattern.compile("Lorg/(junit|testng)/(.*/)?(Before|After)\\w*;");
  /** What a lambda is given to, and how many of its parameters it is handed. */
  private final Map<String, Callback> callbacks = new HashMap<>();

  private final ClassNode type;
  private final ClassLoader loader;
  private final Source source;
  private final boolean isOfTests;

  private static final class Callback {
    String name, inPackage, callee;
    int handed;
  }

  ClassRewriter(ClassNode type, ClassLoader loader, String location) throws IOException {
    this.type = type;
    this.loader = loader;
    source = Source.of(type, location);
    isOfTests = TEST_OUTPUT.matcher(location).find();
  }

  void listSites() throws IOException {
    if (source == null) return;
    Output.write(null, "site", "{\"file\":" + Json.quote(source.path) + "}");
    for (MethodNode method : type.methods) placesIn(method);
  }

  boolean rewrite() throws IOException {
    if (source == null) return false;
    List<Map<AbstractInsnNode, Place>> places = new ArrayList<>();
    for (MethodNode method : type.methods) places.add(placesIn(method));
    boolean hasTests = false;
    for (MethodNode method : type.methods) hasTests |= isTest(method);
    for (int index = 0; index < places.size(); index++) {
      MethodNode method = type.methods.get(index);
      if (method.instructions.size() == 0) continue;
      MethodRewriter rewriter = new MethodRewriter(method, (type.version & 0xFFFF) >= V1_6);
      if (method.name.equals("<clinit>")) rewriter.runsOutsideTests();
      else if (isTest(method)) rewriter.runsAs(method.name);
      else if (isFixture(method) && (method.access & ACC_STATIC) == 0) rewriter.runsAs("");
      else if (hasTests && (type.access & ACC_ABSTRACT) == 0 && (isFixture(method) || method.name.equals("<init>"))) rewriter.setsUp(type.name);
      else recordAsWhole(method, rewriter);
      for (Map.Entry<AbstractInsnNode, Place> place : places.get(index).entrySet()) rewriter.record(place.getKey(), place.getValue());
      rewriter.finish();
    }
    return true;
  }

  private boolean isTest(MethodNode method) {
    boolean isOfJUnit3 = method.name.startsWith("test") && method.desc.equals("()V") && (method.access & ACC_PUBLIC) != 0;
    return isOfTests && (method.access & ACC_STATIC) == 0 && (isOfJUnit3 || isAnnotated(method, TEST));
  }

  private boolean isFixture(MethodNode method) {
    return isOfTests && isAnnotated(method, FIXTURE);
  }

  private static boolean isAnnotated(MethodNode method, Pattern with) {
    if (method.visibleAnnotations == null) return false;
    for (AnnotationNode annotation : method.visibleAnnotations) {
      if (with.matcher(annotation.desc).matches()) return true;
    }
    return false;
  }

  private void recordAsWhole(MethodNode method, MethodRewriter rewriter) throws IOException {
    int first = Integer.MAX_VALUE, last = 0;
    for (AbstractInsnNode instruction : method.instructions.toArray()) {
      int line = instruction instanceof LineNumberNode ? lineOf((LineNumberNode) instruction) : 0;
      if (line > 0) first = Math.min(first, line);
      last = Math.max(last, line);
    }
    if (last == 0 || isLeftOut(method.name, method.desc) || method.name.equals("<init>")) return;
    Callback callback = callbacks.containsKey(method.name) ? callbacks.get(method.name) : overridden(method);
    if (callback != null) {
      rewriter.isHanded(Place.of("callback", source, first, first, callback.name, callback.inPackage, callback.callee, true), callback.handed);
    }
    if (!isOfTests && !method.desc.endsWith(")V") && (method.access & ACC_SYNTHETIC) == 0 && !method.name.contains("$")) {
      String callee = simpleName(type.name) + "." + method.name;
      rewriter.isOwn(Place.of("own", source, first, last, method.name, "", callee, (method.access & ACC_STATIC) == 0));
    }
  }

  /** A visitor or a handler. How often a package asks for a method's result is its own business. */
  private Callback overridden(MethodNode method) throws IOException {
    if ((method.access & (ACC_STATIC | ACC_PRIVATE)) != 0 || !method.desc.endsWith(")V") || method.desc.startsWith("()")) return null;
    String parent = Origins.inheritedFrom(type, method.name, method.desc, loader);
    return parent == null ? null : callback(Origins.packageOf(parent, loader), parent, method.name, method.desc);
  }

  private static Callback callback(String inPackage, String owner, String name, String descriptor) {
    if (!Origins.isRecorded(inPackage)) return null;
    Callback callback = new Callback();
    callback.name = name;
    callback.inPackage = inPackage;
    callback.callee = simpleName(owner) + "." + name;
    callback.handed = Type.getArgumentTypes(descriptor).length;
    return callback;
  }

  private Map<AbstractInsnNode, Place> placesIn(MethodNode method) throws IOException {
    Map<AbstractInsnNode, Place> places = new HashMap<>();
    if ((method.access & ACC_BRIDGE) != 0) return places;
    int line = 0;
    for (AbstractInsnNode instruction : method.instructions.toArray()) {
      Place place = null;
      if (instruction instanceof LineNumberNode) line = lineOf((LineNumberNode) instruction);
      else if (line == 0) continue;
      else if (instruction instanceof MethodInsnNode) place = placeOfCall((MethodInsnNode) instruction, line);
      else if (instruction.getOpcode() == GETFIELD) place = placeOfRead((FieldInsnNode) instruction, line);
      else if (instruction instanceof InvokeDynamicInsnNode) findCallback((InvokeDynamicInsnNode) instruction);
      if (place != null) places.put(instruction, place);
    }
    return places;
  }

  /** Kotlin numbers the lines that it inlines from past the file's end. */
  private int lineOf(LineNumberNode number) {
    return number.line <= source.lines.size() ? number.line : 0;
  }

  private Place placeOfCall(MethodInsnNode call, int line) throws IOException {
    if (isLeftOut(call.name, call.desc)) return null;
    String inPackage = Origins.packageOfMethod(call.owner, call.name, call.desc, loader), owner = simpleName(call.owner);
    if (!Origins.isRecorded(inPackage)) return null;
    Uses.note("calls", inPackage);
    if (call.name.equals("<init>")) return Place.of("call", source, line, line, "new", inPackage, "new " + owner, false);
    String name = call.name.replace("$default", "");
    return Place.of("call", source, line, line, name, inPackage, owner + "." + name, call.getOpcode() != INVOKESTATIC);
  }

  private Place placeOfRead(FieldInsnNode read, int line) {
    String inPackage = Origins.packageOf(read.owner, loader);
    return Origins.isRecorded(inPackage) ? Place.of("read", source, line, line, read.name, inPackage, simpleName(read.owner), true) : null;
  }

  /** A lambda or a method that is the last argument of a call into a package, or is of a package's interface. */
  private void findCallback(InvokeDynamicInsnNode lambda) throws IOException {
    if (!lambda.bsm.getOwner().equals("java/lang/invoke/LambdaMetafactory")) return;
    Handle body = (Handle) lambda.bsmArgs[1];
    String handed = ((Type) lambda.bsmArgs[0]).getDescriptor(), face = Type.getReturnType(lambda.desc).getInternalName();
    if (!body.getOwner().equals(type.name) || !body.getName().contains("lambda") || handed.startsWith("()")) return;
    AbstractInsnNode next = lambda.getNext();
    while (next.getOpcode() < 0) next = next.getNext();
    MethodInsnNode call = next instanceof MethodInsnNode ? (MethodInsnNode) next : null;
    Callback found = call == null ? null : callback(Origins.packageOf(call.owner, loader), call.owner, call.name, handed);
    callbacks.put(body.getName(), found != null ? found : callback(Origins.packageOf(face, loader), face, lambda.name, handed));
  }

  /** Hashes may differ in each run, and a suspending function returns before it has its result. */
  private static boolean isLeftOut(String name, String descriptor) {
    return name.equals("hashCode") || name.equals("equals") && descriptor.equals("(Ljava/lang/Object;)Z")
        || descriptor.contains("Lkotlin/coroutines/Continuation;)");
  }

  static String simpleName(String name) {
    return name.substring(Math.max(name.lastIndexOf('/'), name.lastIndexOf('.')) + 1).replace('$', '.');
  }
}
