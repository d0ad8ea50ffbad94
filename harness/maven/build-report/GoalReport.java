import java.io.FileWriter;
import java.io.IOException;
import java.io.Writer;
import java.lang.reflect.Field;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.execution.MojoExecutionEvent;
import org.apache.maven.execution.MojoExecutionListener;

/**
 * Maven loads a plugin even when it is told to skip its work. For each goal, this adds the plugin's jars to the file
 * `twinrun.goals`, as "ran JAR" or "skipped JAR".
 */
public class GoalReport implements MojoExecutionListener {
  @Override
  public synchronized void beforeMojoExecution(MojoExecutionEvent event) {
    String file = System.getProperty("twinrun.goals");
    if (file == null) return;
    try (Writer goals = new FileWriter(file, true)) {
      String outcome = isSkipped(event.getMojo()) ? "skipped " : "ran ";
      for (Artifact jar : event.getExecution().getMojoDescriptor().getPluginDescriptor().getArtifacts()) {
        goals.write(outcome + jar.getFile() + "\n");
      }
    } catch (IOException | ReflectiveOperationException | RuntimeException | LinkageError unseen) {
      // Watching must never be why a build fails.
    }
  }

  private static boolean isSkipped(Object goal) throws ReflectiveOperationException {
    for (Class<?> type = goal.getClass(); type != null; type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (!field.getName().matches("skip(Tests|ITs|Exec|Main|Source)?")) continue;
        field.setAccessible(true);
        if ("true".equals(String.valueOf(field.get(goal)))) return true;
      }
    }
    return false;
  }

  @Override
  public void afterMojoExecutionSuccess(MojoExecutionEvent event) {}

  @Override
  public void afterExecutionFailure(MojoExecutionEvent event) {}
}
