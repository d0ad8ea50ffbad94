package titles;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class TitlesTest {
  @Test
  public void shortensALongTitle() {
    assertEquals("A very ...", Titles.shorten("a very long title"));
  }
}
