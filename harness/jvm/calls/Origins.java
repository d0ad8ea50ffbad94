package twinrun.calls;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URL;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import twinrun.borrowed.objectweb.asm.ClassReader;
import twinrun.borrowed.objectweb.asm.tree.ClassNode;
import twinrun.borrowed.objectweb.asm.tree.MethodNode;

/** Whose a class is. It reads class files and loads none, as the log of loaded classes tells what the tests use. */
final class Origins {
  /** Those that have a source file in the repository. */
  static final Set<String> OWN_CLASSES = ConcurrentHashMap.newKeySet();

  private static final Pattern OF_MAVEN = Pattern.compile("/\\.m2/repository/(.+)/([^/]+)/[^/]+/[^/]+\\.jar");
  private static final Pattern OF_GRADLE = Pattern.compile("/files-2\\.1/([^/]+)/([^/]+?)(?:-jvm)?/");
  /** Runners, assertions and mocks, and the languages' own libraries, which a compiler calls as it likes. */
  private static final Pattern LEFT_OUT = Pattern.compile("(junit|io\\.(mockk|kotest)|com\\.google\\.truth|org\\.(junit|testng|hamcrest|"
      + "assertj|mockito|easymock|powermock|jmock|jmockit|opentest4j|awaitility|spockframework|scalatest|scalactic|jacoco|"
      + "jetbrains\\.kotlin|scala-lang|(codehaus|apache)\\.groovy))[.:]");
  private static final Map<String, String> LOCATIONS = new ConcurrentHashMap<>(), PACKAGES = new ConcurrentHashMap<>();
  private static final Map<String, ClassNode> OUTLINES = new ConcurrentHashMap<>();

  static String locationOf(ProtectionDomain domain) {
    return domain == null || domain.getCodeSource() == null ? "" : pathOf(domain.getCodeSource().getLocation());
  }

  static String pathOf(URL url) {
    if (url == null) return "";
    String path = url.toString().replaceFirst("^(jar:)?file:/*", "/");
    try {
      return String.valueOf(new URI(path).getPath());
    } catch (URISyntaxException notEncoded) {
      return path;
    }
  }

  static boolean isOwn(String location) {
    return location.startsWith("/work/") && (!location.contains(".jar") || location.contains("/target/") || location.contains("/build/"));
  }

  /** "group:artifact", or nothing. */
  static String packageAt(String location) {
    String jar = location.contains("!") ? location.substring(0, location.indexOf('!')) : location, name = PACKAGES.get(jar);
    if (name == null) {
      Matcher found = (jar.contains("/.m2/") ? OF_MAVEN : OF_GRADLE).matcher(jar);
      PACKAGES.put(jar, name = found.find() ? found.group(1).replace('/', '.') + ":" + found.group(2) : "");
    }
    return name;
  }

  static String packageOf(String type, ClassLoader loader) {
    return packageAt(locationOf(type, loader));
  }

  static boolean isRecorded(String name) {
    return !name.isEmpty() && !LEFT_OUT.matcher(name).lookingAt();
  }

  /** The package that a call of this method leads into, where the repository's own type may have inherited it. */
  static String packageOfMethod(String type, String name, String descriptor, ClassLoader loader) throws IOException {
    if (!isOwn(locationOf(type, loader))) return packageOf(type, loader);
    String declaring = declaring(type, name, descriptor, loader);
    return declaring == null ? "" : packageOf(declaring, loader);
  }

  /** The nearest type with the method, outside the JDK. */
  static String declaring(String type, String name, String descriptor, ClassLoader loader) throws IOException {
    ClassNode outline = outlineOf(type, loader);
    if (outline == null) return null;
    for (MethodNode method : outline.methods) {
      if (method.name.equals(name) && method.desc.equals(descriptor)) return type;
    }
    return inheritedFrom(outline, name, descriptor, loader);
  }

  static String inheritedFrom(ClassNode type, String name, String descriptor, ClassLoader loader) throws IOException {
    List<String> parents = new ArrayList<>(type.interfaces);
    if (type.superName != null) parents.add(0, type.superName);
    for (String parent : parents) {
      String found = declaring(parent, name, descriptor, loader);
      if (found != null) return found;
    }
    return null;
  }

  private static String locationOf(String type, ClassLoader loader) {
    if (type.startsWith("java/") || type.startsWith("[")) return "";
    String location = LOCATIONS.get(type);
    if (location == null) LOCATIONS.put(type, location = pathOf(loader.getResource(type + ".class")));
    return location;
  }

  private static ClassNode outlineOf(String type, ClassLoader loader) throws IOException {
    if (!locationOf(type, loader).startsWith("/")) return null;
    if (!OUTLINES.containsKey(type)) {
      try (InputStream in = loader.getResourceAsStream(type + ".class")) {
        if (in == null) return null;
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        byte[] buffer = new byte[8192];
        for (int length; (length = in.read(buffer)) > 0; ) bytes.write(buffer, 0, length);
        OUTLINES.put(type, new ClassFile(bytes.toByteArray(), ClassReader.SKIP_CODE).node);
      }
    }
    return OUTLINES.get(type);
  }
}
