package shop;

import com.google.common.base.Splitter;
import java.util.List;

public record Basket(List<String> items) {
  public static Basket parse(String line) {
    return new Basket(Splitter.on(',').trimResults().omitEmptyStrings().splitToList(line));
  }
}
