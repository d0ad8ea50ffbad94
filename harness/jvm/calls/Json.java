package twinrun.calls;

import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

final class Json {
  static final String CUT = "{\"$\":\"cut\"}";
  static final int LONGEST_TEXT = 8000;
  private static final Pattern VERSION_NUMBER = Pattern.compile("(?<!\\d)\\d+(\\.\\d+){2,}");

  /** Half of a surrogate pair becomes `?` in the file. */
  static String quote(String text) {
    StringBuilder quoted = new StringBuilder(text.length() + 2).append('"');
    for (char sign : text.toCharArray()) {
      if (sign < ' ') quoted.append(sign < 16 ? "\\u000" : "\\u00").append(Integer.toHexString(sign));
      else if (sign == '"' || sign == '\\') quoted.append('\\').append(sign);
      else quoted.append(sign);
    }
    return quoted.append('"').toString();
  }

  static String text(String text) {
    if (text.length() <= LONGEST_TEXT) return quote(text);
    String digest = Integer.toHexString(VERSION_NUMBER.matcher(text).replaceAll("").hashCode());
    return typed("text", "{\"start\":" + quote(text.substring(0, LONGEST_TEXT)) + ",\"rest\":\"" + digest + "\"}");
  }

  static String typed(String type, String value) {
    return "{\"$\":\"typed\",\"type\":" + quote(type) + ",\"value\":" + value + "}";
  }

  static String list(List<String> items) {
    return "[" + String.join(",", items) + "]";
  }

  static String map(Map<String, String> entries) {
    StringBuilder map = new StringBuilder("{");
    for (Map.Entry<String, String> entry : entries.entrySet()) {
      if (map.length() > 1) map.append(',');
      map.append(quote(entry.getKey().equals("$") ? "$$" : entry.getKey())).append(':').append(entry.getValue());
    }
    return map.append('}').toString();
  }
}
