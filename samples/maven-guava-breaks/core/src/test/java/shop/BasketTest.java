package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class BasketTest {
  @Test
  void dropsBlanks() {
    assertEquals(2, Basket.parse("tea, , milk").items().size());
  }
}
