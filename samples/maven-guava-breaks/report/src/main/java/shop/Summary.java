package shop;

import com.google.common.base.Objects;

public class Summary {
  public static String of(Basket basket) {
    return Objects.toStringHelper(basket).add("size", basket.items().size()).toString();
  }
}
