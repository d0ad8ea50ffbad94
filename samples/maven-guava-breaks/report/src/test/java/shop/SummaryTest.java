package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class SummaryTest {
  @Test
  void givesTheSize() {
    assertEquals("Basket{size=1}", Summary.of(Basket.parse("tea")));
  }
}
