import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.regex.Pattern;

/** Releases GROUP:ARTIFACT REPOSITORY…: prints the package's versions in the first repository that has it. */
public class Releases {
  public static void main(String[] words) throws IOException {
    String[] name = words[0].split(":");
    for (int index = 1; index < words.length; index++) {
      String address = words[index].replaceAll("/*$", "") + "/" + name[0].replace('.', '/') + "/" + name[1] + "/maven-metadata.xml";
      var connection = URI.create(address).toURL().openConnection();
      connection.setConnectTimeout(30_000);
      connection.setReadTimeout(30_000);
      try (var body = connection.getInputStream()) {
        String metadata = new String(body.readAllBytes(), StandardCharsets.UTF_8);
        Pattern.compile("<version>([^<]+)").matcher(metadata).results().forEach(found -> System.out.println(found.group(1)));
        return;
      } catch (FileNotFoundException absent) {
        // The next may have it.
      } catch (IOException failure) {
        System.err.println(address + ": " + failure);
      }
    }
  }
}
