package twinrun.calls;

import twinrun.borrowed.objectweb.asm.ClassReader;
import twinrun.borrowed.objectweb.asm.ClassWriter;
import twinrun.borrowed.objectweb.asm.tree.ClassNode;

/** A class of any version: ASM refuses those that are newer than itself, though their form is the same. */
final class ClassFile {
  private static final int VERSION_AT = 7, JAVA_11 = 55;
  final ClassReader reader;
  final ClassNode node = new ClassNode();

  ClassFile(byte[] bytes) {
    this(bytes, ClassReader.EXPAND_FRAMES);
  }

  ClassFile(byte[] bytes, int options) {
    byte[] copy = bytes.clone();
    copy[VERSION_AT] = JAVA_11;
    reader = new ClassReader(copy);
    copy[VERSION_AT] = bytes[VERSION_AT];
    reader.accept(node, options);
  }

  byte[] bytes() {
    ClassWriter writer = new ClassWriter(reader, 0);
    node.accept(writer);
    return writer.toByteArray();
  }
}
