package twinrun.calls;

import static twinrun.borrowed.objectweb.asm.Opcodes.*;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.Set;
import twinrun.borrowed.objectweb.asm.Type;
import twinrun.borrowed.objectweb.asm.tree.*;

/**
 * Puts calls of {@link Recorder} beside a method's own. It adds no member, no branch and no frame to the call stack. Two
 * new locals hold what is open: the method as a whole, and its latest call.
 */
final class MethodRewriter {
  private static final String RECORDER = "twinrun/calls/Recorder", OBJECT = "Ljava/lang/Object;", STRING = "Ljava/lang/String;";
  private final MethodNode method;
  private final boolean hasFrames;
  private final int whole, latest;
  private final InsnList prologue = new InsnList();
  private boolean isWatchedAsWhole, hasCalls;

  MethodRewriter(MethodNode method, boolean hasFrames) {
    this.method = method;
    this.hasFrames = hasFrames;
    whole = method.maxLocals;
    latest = whole + 1;
  }

  void runsOutsideTests() {
    prologue.add(recorder("outsideTests", "()" + OBJECT));
    keepAsWhole();
  }

  void runsAs(String test) {
    prologue.add(new VarInsnNode(ALOAD, 0));
    prologue.add(new LdcInsnNode(test));
    prologue.add(recorder("test", "(" + OBJECT + STRING + ")" + OBJECT));
    keepAsWhole();
  }

  void setsUp(String type) {
    prologue.add(new LdcInsnNode(type.replace('/', '.')));
    prologue.add(recorder("setUp", "(" + STRING + ")" + OBJECT));
    keepAsWhole();
  }

  /** With its receiver among the arguments, a method's calls pair up however often a package makes them. */
  void isOwn(Place place) {
    begin(prologue, place);
    if (!isStatic()) take(prologue, Type.getType(OBJECT), 0, "argument");
    takeParameters(0);
    keepAsWhole();
  }

  /** The parameters before the last `count` are what a lambda has captured. */
  void isHanded(Place place, int count) {
    begin(prologue, place);
    takeParameters(Type.getArgumentTypes(method.desc).length - count);
    prologue.add(recorder("hand", "(" + OBJECT + ")V"));
  }

  void record(AbstractInsnNode instruction, Place place) {
    InsnList before = new InsnList(), loads = new InsnList();
    boolean isCall = instruction instanceof MethodInsnNode;
    String descriptor = isCall ? ((MethodInsnNode) instruction).desc : "()" + ((FieldInsnNode) instruction).desc;
    Type[] arguments = Type.getArgumentTypes(descriptor);
    // A package may replace overloads by one method with a variable number of arguments.
    boolean isSpread = instruction.getPrevious().getOpcode() == AASTORE || instruction.getPrevious().getOpcode() == ANEWARRAY;
    begin(before, place);
    int slot = latest + 1;
    for (int index = 0; index < arguments.length; slot += arguments[index++].getSize()) {
      before.insert(new VarInsnNode(arguments[index].getOpcode(ISTORE), slot));
      take(before, arguments[index], slot, isSpread && index == arguments.length - 1 ? "spread" : "argument");
      loads.add(new VarInsnNode(arguments[index].getOpcode(ILOAD), slot));
    }
    before.add(new VarInsnNode(ASTORE, latest));
    before.add(loads);
    method.maxLocals = Math.max(method.maxLocals, slot);
    // A result that the code drops can change nothing.
    boolean isDropped = instruction.getNext().getOpcode() == POP || instruction.getNext().getOpcode() == POP2;
    method.instructions.insertBefore(instruction, before);
    method.instructions.insert(instruction, end(isDropped ? Type.VOID_TYPE : Type.getReturnType(descriptor), latest));
    hasCalls = true;
  }

  void finish() {
    if (hasCalls || isWatchedAsWhole) {
      for (AbstractInsnNode instruction : method.instructions.toArray()) {
        boolean isReturn = instruction.getOpcode() >= IRETURN && instruction.getOpcode() <= RETURN;
        if (isReturn && isWatchedAsWhole) method.instructions.insertBefore(instruction, end(Type.getReturnType(method.desc), whole));
        if (instruction instanceof FrameNode) addLocals((FrameNode) instruction);
      }
      if (hasCalls) watchHandlers();
      // A constructor's frames differ before and after it calls its parent's, so no one handler fits all of it.
      if (!method.name.equals("<init>")) catchAll();
      for (int slot : new int[] {whole, latest}) {
        prologue.insert(new VarInsnNode(ASTORE, slot));
        prologue.insert(new InsnNode(ACONST_NULL));
      }
      method.maxLocals = Math.max(method.maxLocals, latest + 1);
    }
    method.instructions.insert(prologue);
    method.maxStack += 4;
  }

  private void watchHandlers() {
    Set<LabelNode> seen = new HashSet<>();
    for (TryCatchBlockNode block : method.tryCatchBlocks) {
      if (block.type == null || !seen.add(block.handler)) continue;
      AbstractInsnNode first = block.handler;
      while (first.getOpcode() < 0) first = first.getNext();
      method.instructions.insertBefore(first, threw(latest));
    }
  }

  private void catchAll() {
    LabelNode start = new LabelNode(), handler = new LabelNode();
    method.instructions.insert(start);
    method.instructions.add(handler);
    if (hasFrames) method.instructions.add(addLocals(new FrameNode(F_NEW, 0, new Object[0], 1, new Object[] {"java/lang/Throwable"})));
    method.instructions.add(threw(latest));
    method.instructions.add(threw(whole));
    method.instructions.add(new InsnNode(ATHROW));
    method.tryCatchBlocks.add(new TryCatchBlockNode(start, handler, handler, null));
  }

  private FrameNode addLocals(FrameNode frame) {
    frame.local = new ArrayList<>(frame.local);
    int slots = 0;
    for (Object local : frame.local) slots += LONG.equals(local) || DOUBLE.equals(local) ? 2 : 1;
    for (; slots <= latest; slots++) frame.local.add(slots < whole ? TOP : "java/lang/Object");
    return frame;
  }

  private void keepAsWhole() {
    prologue.add(new VarInsnNode(ASTORE, whole));
    isWatchedAsWhole = true;
  }

  private boolean isStatic() {
    return (method.access & ACC_STATIC) != 0;
  }

  private void takeParameters(int first) {
    Type[] parameters = Type.getArgumentTypes(method.desc);
    for (int index = 0, slot = isStatic() ? 0 : 1; index < parameters.length; slot += parameters[index++].getSize()) {
      if (index >= first) take(prologue, parameters[index], slot, "argument");
    }
  }

  private static void begin(InsnList code, Place place) {
    code.add(new LdcInsnNode(place.number));
    code.add(recorder("begin", "(I)" + OBJECT));
  }

  private static void take(InsnList code, Type type, int slot, String how) {
    code.add(new VarInsnNode(type.getOpcode(ILOAD), slot));
    box(code, type);
    code.add(recorder(how, "(" + OBJECT + OBJECT + ")" + OBJECT));
  }

  private static InsnList end(Type result, int slot) {
    InsnList code = new InsnList();
    code.add(new InsnNode(new int[] {ACONST_NULL, DUP, DUP2}[result.getSize()]));
    box(code, result);
    code.add(new VarInsnNode(ALOAD, slot));
    code.add(recorder("end", "(" + OBJECT + OBJECT + ")V"));
    return code;
  }

  private static InsnList threw(int slot) {
    InsnList code = new InsnList();
    code.add(new InsnNode(DUP));
    code.add(new VarInsnNode(ALOAD, slot));
    code.add(recorder("threw", "(" + OBJECT + OBJECT + ")V"));
    return code;
  }

  private static void box(InsnList code, Type type) {
    if (type.getSort() == Type.VOID || type.getSort() >= Type.ARRAY) return;
    String box = "java/lang/" + "Boolean Character Byte Short Integer Float Long Double".split(" ")[type.getSort() - Type.BOOLEAN];
    code.add(new MethodInsnNode(INVOKESTATIC, box, "valueOf", "(" + type.getDescriptor() + ")L" + box + ";", false));
  }

  static MethodInsnNode recorder(String name, String descriptor) {
    return new MethodInsnNode(INVOKESTATIC, RECORDER, name, descriptor, false);
  }
}
