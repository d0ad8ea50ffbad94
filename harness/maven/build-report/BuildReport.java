import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.MavenExecutionException;
import org.apache.maven.artifact.DefaultArtifact;
import org.apache.maven.artifact.handler.DefaultArtifactHandler;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.BuildBase;
import org.apache.maven.model.Dependency;
import org.apache.maven.model.Model;
import org.apache.maven.model.ModelBase;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.model.Profile;
import org.apache.maven.model.building.ModelBuildingRequest;
import org.apache.maven.project.DefaultProjectBuildingRequest;
import org.apache.maven.project.MavenProject;
import org.apache.maven.project.ProjectBuilder;
import org.apache.maven.project.ProjectBuildingException;
import org.apache.maven.project.ProjectBuildingRequest;
import org.codehaus.plexus.util.xml.Xpp3Dom;

/**
 * A Maven extension that writes what no dependency tree shows into the file `twinrun.report`, and ends the build before
 * any of it runs. The lines are "has PACKAGE VERSION KIND" and "manages MANAGER PACKAGE".
 */
public class BuildReport extends AbstractMavenLifecycleParticipant {
  private static final Pattern PROPERTY = Pattern.compile("\\$\\{([^}]+)}");
  private static final int MOST_LOOK_UPS = 20;

  private ProjectBuilder builder;
  private MavenSession session;
  /** What the modules build with. */
  private final Map<String, Set<String>> effective = new TreeMap<>();
  /** What their POMs state anywhere, as in a profile that only some command turns on. */
  private final Map<String, Set<String>> stated = new TreeMap<>();
  private final Set<String> lines = new TreeSet<>();

  @Override
  public void afterProjectsRead(MavenSession session) throws MavenExecutionException {
    if (System.getProperty("twinrun.report") == null) return;
    this.session = session;
    session.getProjects().forEach(this::read);
    stated.putAll(effective);
    stated.forEach((name, copies) -> copies.forEach(copy -> lines.add("has " + name + " " + copy)));
    try {
      Files.write(Paths.get(System.getProperty("twinrun.report")), lines);
    } catch (java.io.IOException error) {
      throw new MavenExecutionException("cannot write the report", error);
    }
    Runtime.getRuntime().halt(0);
  }

  private void read(MavenProject module) {
    Notes inEffect = new Notes(effective, module, new Properties());
    module.getBuildPlugins().forEach(inEffect::plugin);
    module.getBuildExtensions().forEach(one -> inEffect.add(one.getGroupId(), one.getArtifactId(), one.getVersion(), "plugin"));
    for (MavenProject pom = module; pom != null; pom = pom.getParent()) {
      if (pom != module && !session.getProjects().contains(pom)) {
        inEffect.add(pom.getGroupId(), pom.getArtifactId(), pom.getVersion(), "manager");
        noteManaged(pom);
        break;
      }
      Model model = pom.getOriginalModel();
      inEffect.imports(model);
      new Notes(stated, module, new Properties()).section(model, model.getBuild());
      for (Profile profile : model.getProfiles()) {
        if (pom.getActiveProfiles().stream().anyMatch(active -> active.getId().equals(profile.getId()))) inEffect.imports(profile);
        Notes notes = new Notes(stated, module, profile.getProperties());
        notes.imports(profile);
        notes.section(profile, profile.getBuild());
      }
    }
  }

  private void noteManaged(MavenProject manager) {
    String start = "manages " + manager.getGroupId() + ":" + manager.getArtifactId() + " ";
    List<Dependency> dependencies = new ArrayList<>(manager.getDependencies());
    if (manager.getDependencyManagement() != null) dependencies.addAll(manager.getDependencyManagement().getDependencies());
    dependencies.forEach(one -> lines.add(start + one.getGroupId() + ":" + one.getArtifactId()));
    pluginsOf(manager.getBuild()).forEach(one -> lines.add(start + one.getKey()));
  }

  private static List<Plugin> pluginsOf(BuildBase build) {
    List<Plugin> plugins = new ArrayList<>();
    if (build != null) plugins.addAll(build.getPlugins());
    if (build != null && build.getPluginManagement() != null) plugins.addAll(build.getPluginManagement().getPlugins());
    return plugins;
  }

  /** Fills one of the two tables, with the properties as a module has them. */
  private class Notes {
    private final Map<String, Set<String>> table;
    private final MavenProject module;
    private final Properties properties = new Properties();

    Notes(Map<String, Set<String>> table, MavenProject module, Properties ofProfile) {
      this.table = table;
      this.module = module;
      properties.setProperty("project.version", module.getVersion());
      properties.putAll(module.getProperties());
      properties.putAll(ofProfile);
      properties.putAll(session.getUserProperties());
    }

    String filled(String text) {
      for (int lookUps = 0; text != null && lookUps < MOST_LOOK_UPS; lookUps++) {
        Matcher property = PROPERTY.matcher(text);
        if (!property.find()) return text.trim();
        String value = properties.getProperty(property.group(1));
        text = value == null ? null : text.replace(property.group(), value);
      }
      return null;
    }

    /** Whether all its parts are known. */
    boolean add(String group, String artifact, String version, String kind) {
      if (filled(group) == null || filled(artifact) == null || filled(version) == null) return false;
      table.computeIfAbsent(filled(group) + ":" + filled(artifact), name -> new TreeSet<>()).add(filled(version) + " " + kind);
      return true;
    }

    void section(ModelBase section, BuildBase build) {
      pluginsOf(build).forEach(this::plugin);
      if (section.getReporting() == null) return;
      section.getReporting().getPlugins().forEach(one -> add(one.getGroupId(), one.getArtifactId(), one.getVersion(), "plugin"));
    }

    void plugin(Plugin plugin) {
      add(plugin.getGroupId(), plugin.getArtifactId(), plugin.getVersion(), "plugin");
      plugin.getDependencies().forEach(one -> add(one.getGroupId(), one.getArtifactId(), one.getVersion(), "tool"));
      processors(plugin.getConfiguration());
      for (PluginExecution execution : plugin.getExecutions()) processors(execution.getConfiguration());
    }

    void processors(Object configuration) {
      Xpp3Dom paths = configuration == null ? null : ((Xpp3Dom) configuration).getChild("annotationProcessorPaths");
      if (paths == null) return;
      for (Xpp3Dom path : paths.getChildren()) add(text(path, "groupId"), text(path, "artifactId"), text(path, "version"), "tool");
    }

    String text(Xpp3Dom parent, String name) {
      return parent.getChild(name) == null ? null : parent.getChild(name).getValue();
    }

    void imports(ModelBase section) {
      if (section.getDependencyManagement() == null) return;
      for (Dependency bom : section.getDependencyManagement().getDependencies()) {
        if (!"import".equals(bom.getScope()) || !add(bom.getGroupId(), bom.getArtifactId(), bom.getVersion(), "manager")) continue;
        ProjectBuildingRequest request = new DefaultProjectBuildingRequest(session.getProjectBuildingRequest());
        request.setRemoteRepositories(module.getRemoteArtifactRepositories());
        request.setProcessPlugins(false).setValidationLevel(ModelBuildingRequest.VALIDATION_LEVEL_MINIMAL);
        DefaultArtifact artifact = new DefaultArtifact(
            filled(bom.getGroupId()), filled(bom.getArtifactId()), filled(bom.getVersion()), "import", "pom", "", new DefaultArtifactHandler("pom"));
        try {
          noteManaged(builder.build(artifact, request).getProject());
        } catch (ProjectBuildingException unfetched) {
          // The install has no use for it, so it manages nothing here.
        }
      }
    }
  }
}
