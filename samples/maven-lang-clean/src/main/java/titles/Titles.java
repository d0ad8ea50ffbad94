package titles;

import org.apache.commons.lang3.StringUtils;

public class Titles {
  public static String shorten(String title) {
    return StringUtils.abbreviate(StringUtils.capitalize(title), 10);
  }
}
