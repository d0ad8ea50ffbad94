package twinrun.calls;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import twinrun.borrowed.objectweb.asm.tree.ClassNode;

/** A source file of the repository. */
final class Source {
  private static final String ROOT = "/work/";
  private static final Map<String, List<String>> PATHS_BY_NAME = new HashMap<>();

  static {
    index(new File(ROOT));
  }

  final String path;
  final List<String> lines;

  private Source(String path) throws IOException {
    this.path = path.substring(ROOT.length());
    lines = Files.readAllLines(Paths.get(path), StandardCharsets.ISO_8859_1);
  }

  /** Null for a generated class, whose lines and calls are its generator's business. */
  static Source of(ClassNode type, String location) throws IOException {
    String inPackage = "/" + type.name.substring(0, type.name.lastIndexOf('/') + 1) + type.sourceFile, best = null;
    int bestScore = -1;
    for (String path : PATHS_BY_NAME.getOrDefault(type.sourceFile, Collections.<String>emptyList())) {
      // Only Java's folders follow its packages.
      if (path.endsWith(".java") && !path.endsWith(inPackage)) continue;
      int score = path.endsWith(inPackage) ? 10_000 : 0;
      for (int at = 0; at < Math.min(path.length(), location.length()) && path.charAt(at) == location.charAt(at); at++) score++;
      if (score > bestScore || score == bestScore && path.compareTo(best) < 0) {
        best = path;
        bestScore = score;
      }
    }
    return best == null ? null : new Source(best);
  }

  int mark(int first, int last) {
    int mark = 0;
    for (String line : lines.subList(first - 1, last)) mark = 31 * mark + line.trim().hashCode();
    return mark;
  }

  private static void index(File folder) {
    File[] entries = folder.listFiles();
    boolean isInSources = folder.getPath().contains("/src/");
    for (File entry : entries == null ? new File[0] : entries) {
      String name = entry.getName();
      if (name.endsWith(".java") || name.endsWith(".kt") || name.endsWith(".scala") || name.endsWith(".groovy")) {
        PATHS_BY_NAME.putIfAbsent(name, new ArrayList<String>());
        PATHS_BY_NAME.get(name).add(entry.getPath());
      } else if (!name.startsWith(".") && !name.equals("node_modules") && (isInSources || !name.equals("target") && !name.equals("build"))
          && entry.isDirectory() && !Files.isSymbolicLink(entry.toPath())) {
        index(entry);
      }
    }
  }
}
