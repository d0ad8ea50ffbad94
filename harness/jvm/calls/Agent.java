package twinrun.calls;

import java.io.File;
import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.ProtectionDomain;
import java.util.Collections;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;

/** Rewrites the repository's classes as a test JVM loads them. Its option is the folder for the calls. */
public final class Agent implements ClassFileTransformer {
  static final File STATE = new File("/var/twinrun/step/jdk");
  private static final String MOCK = "$MockitoMock$";
  private final AtomicBoolean hasListedSites = new AtomicBoolean();

  public static void premain(String folder, Instrumentation instrumentation) throws IOException {
    Output.open(folder);
    Uses.watch();
    Fields.instrumentation = instrumentation;
    // One that can retransform comes after JaCoCo, which knows a class by the digest of its bytes.
    instrumentation.addTransformer(new Agent(), true);
  }

  @Override
  public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
    if (loader == null || name == null) return null;
    if (name.contains(MOCK)) {
      Uses.note("mocked", Origins.packageOf(name.substring(0, name.indexOf(MOCK)), loader));
      return null;
    }
    String location = Origins.locationOf(domain);
    try {
      if (!Origins.isOwn(location)) return Uses.watched(Origins.packageAt(location), bytes);
      if (!hasListedSites.getAndSet(true)) listSites(loader);
      ClassFile file = new ClassFile(bytes);
      Uses.lookInto(file, loader);
      if (!new ClassRewriter(file.node, loader, location).rewrite()) return null;
      Origins.OWN_CLASSES.add(name.replace('/', '.'));
      return file.bytes();
    } catch (IOException | RuntimeException tooLargeOrUnknown) {
      // The class stays as it is, on both sides.
      Uses.note("ran", Uses.ANY);
      return null;
    }
  }

  /** Classes that no test loads have sites too. One JVM of a check lists each folder's. */
  private static void listSites(ClassLoader loader) throws IOException {
    for (URL root : Collections.list(loader.getResources(""))) {
      String folder = Origins.pathOf(root);
      if (!Origins.isOwn(folder) || !folder.endsWith("/") || !new File(STATE, "listed" + folder.hashCode()).createNewFile()) continue;
      try (Stream<Path> paths = Files.walk(Paths.get(folder))) {
        for (Path path : (Iterable<Path>) paths::iterator) {
          if (path.toString().endsWith(".class")) new ClassRewriter(new ClassFile(Files.readAllBytes(path)).node, loader, folder).listSites();
        }
      }
    }
  }
}
